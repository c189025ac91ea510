/** A refusal whose message is meant for the user. */
export class Failure extends Error {
  /**
   * @param {number} status For an HTTP reply.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @type {Record<string, string>} */
const FILE_CAUSES = {
  EACCES: "The server is not allowed to do that to this file.",
  EEXIST: "A file of that name is in the way. Choose another name.",
  EISDIR: "That is a folder.",
  ELOOP: "That is a link which leads to itself.",
  ENAMETOOLONG: "That name is too long.",
  ENOENT: "That file is gone.",
  ENOSPC: "The server's disk is full.",
  ENOTDIR: "A part of that path is a file, not a folder. Choose another name.",
  EPERM: "The server is not allowed to do that to this file.",
  EROFS: "That disk is read-only.",
};

/** @param {unknown} error Node's own text for a file has a code and a whole path. */
export function forPage(error) {
  const cause = FILE_CAUSES[codeOf(error) ?? ""];
  return cause ? new Failure(409, cause) : error;
}

/** @type {Record<string, number>} For the kinds of the core's errors. */
const STATUSES = { usage: 400, not_found: 404, conflict: 409, internal: 500 };

/** @param {unknown} error */
export function statusOf(error) {
  if (error instanceof Failure) return error.status;
  const { kind } = Object(error);
  return kind ? (STATUSES[kind] ?? 422) : 500;
}

/** @param {unknown} error */
export const codeOf = (error) => /** @type {NodeJS.ErrnoException | undefined} */ (error)?.code;
