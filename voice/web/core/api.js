import { KEY } from "./key.js";

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * @param {string} path
 * @param {Record<string, string>} fields
 */
export const withQuery = (path, fields) => `${path}?${new URLSearchParams(fields)}`;

/**
 * Rejects with the server's own words.
 * @param {string} method
 * @param {string} path
 * @param {object | Blob} [body]
 */
async function request(method, path, body) {
  const isBytes = body instanceof Blob;
  const response = await fetch(`/api/${path}`, {
    method,
    headers: {
      "x-gitagent-key": KEY,
      ...(body && { "content-type": isBytes ? "application/octet-stream" : "application/json" }),
    },
    body: isBytes ? body : body && JSON.stringify(body),
  }).catch(() => {
    throw new Error("The server cannot be reached. Is gitagent --voice still running?");
  });
  if (response.status === 401) location.assign("/sign-in");
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

/**
 * @template T
 * @param {string} method
 * @param {string} path
 * @param {object | Blob} [body]
 * @returns {Promise<T>}
 */
export const api = async (method, path, body) => (await request(method, path, body)).json();

/**
 * A file of the agent's, with a type that no browser runs.
 * @param {string} path
 */
export const fileBytes = async (path) =>
  (await request("GET", withQuery("files/bytes", { path }))).blob();
