import { forgetSignIn, KEY } from "./key.js";

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * @param {string} path
 * @param {Record<string, string>} fields
 */
export const withQuery = (path, fields) => `${path}?${new URLSearchParams(fields)}`;

export const UNREACHABLE = "The server cannot be reached. Is gitagent --voice still running?";

let isSigningOut = false;

/**
 * The error of a request that the server refused, in its own words.
 * @param {number} status
 * @param {{ error?: string } | null} body
 */
function refusal(status, body) {
  // Signing out goes there itself. Leaving sooner would keep the drafts in this browser.
  if (status === 401 && !isSigningOut) location.assign(`/sign-in${location.hash}`);
  const message = body?.error ?? `The server answered with HTTP status ${status}.`;
  return Object.assign(new Error(message), { status });
}

/**
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 */
async function request(method, path, body) {
  const response = await fetch(`/api/${path}`, {
    method,
    headers: { "x-gitagent-key": KEY, ...(body && { "content-type": "application/json" }) },
    body: body && JSON.stringify(body),
  }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (!response.ok) throw refusal(response.status, await response.json().catch(() => null));
  return response;
}

/**
 * `fetch` tells nothing of an upload's progress.
 * @param {string} path
 * @param {Blob} bytes
 * @param {(sentBytes: number) => void} onProgress
 * @returns {Promise<{ path: string }>}
 */
export const upload = (path, bytes, onProgress) =>
  new Promise((resolve, reject) => {
    const post = new XMLHttpRequest();
    post.open("POST", `/api/${path}`);
    post.responseType = "json";
    post.setRequestHeader("x-gitagent-key", KEY);
    post.setRequestHeader("content-type", "application/octet-stream");
    post.upload.onprogress = ({ loaded }) => onProgress(loaded);
    post.onloadend = () => {
      if (post.status === 200) resolve(post.response);
      else reject(post.status ? refusal(post.status, post.response) : new Error(UNREACHABLE));
    };
    post.send(bytes);
  });

/**
 * @template T
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<T>}
 */
export const api = async (method, path, body) => (await request(method, path, body)).json();

/**
 * A file of the agent's, with a type that no browser runs.
 * @param {string} path
 */
export const fileBytes = async (path) =>
  (await request("GET", withQuery("files/bytes", { path }))).blob();

/**
 * Ends the sign-in on the server, and then in this browser.
 * @param {string} path
 * @param {() => Promise<unknown>} forgetFiles
 */
export async function signOut(path, forgetFiles) {
  isSigningOut = true;
  try {
    await request("POST", path).catch((error) => {
      // The sign-in has ended already, and what it left here must still go.
      if (error.status !== 401) throw error;
    });
    await forgetFiles();
    forgetSignIn();
  } catch (error) {
    isSigningOut = false;
    throw error;
  }
}
