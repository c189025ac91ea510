// The files of one folder, as far as a browser may reach them.

import * as fs from "node:fs";
import { basename, dirname, isAbsolute, join, relative, sep } from "node:path";
import { isAbsent, replaceFile } from "../disk.js";
import { Failure } from "../failure.js";

const PRIVATE = /^(\.env.*|.*\.env|\.git|\.gitagent|\.git-credentials|\.netrc|\.npmrc|\.ssh)$/s;

/**
 * File systems differ in what they take for one name: letter case, Unicode forms, invisible
 * characters, dots and spaces at the end, and a stream's name after a colon.
 * @param {string} name
 */
function isPrivate(name) {
  const folded = name
    .normalize("NFKC")
    .toLowerCase()
    .replace(/\p{Cf}|:.*/gsu, "");
  return PRIVATE.test(folded.replace(/[. ]{1,255}$/, ""));
}

/**
 * Where a path leads, though its last parts may not exist yet.
 * @param {string} path
 * @returns {string}
 */
function follow(path) {
  try {
    return fs.realpathSync.native(path);
  } catch (error) {
    if (!isAbsent(error) || dirname(path) === path) throw error;
    return join(follow(dirname(path)), basename(path));
  }
}

/** @type {(path: string, dir: string) => boolean} */
function isInside(path, dir) {
  const way = relative(dir, path);
  return !isAbsolute(way) && way.split(sep)[0] !== "..";
}

/** @param {string} path */
const identify = (path) => fs.statSync(path, { bigint: true, throwIfNoEntry: false });

export class Folder {
  #root;
  #options;
  /** @type {string | undefined} */
  #hidden;

  /**
   * @param {string} dir
   * @param {{ hidden: string, prefix?: string, isReadOnly?: boolean }} options `hidden` is private,
   *   if it is inside. `prefix` starts the paths by which a page names these files.
   */
  constructor(dir, options) {
    this.#root = follow(dir);
    this.#options = options;
    const hidden = follow(options.hidden);
    if (isInside(hidden, this.#root)) this.#hidden = hidden;
  }

  /** @param {string} path */
  link(path) {
    return this.#options.prefix ? `${this.#options.prefix}/${path}` : path;
  }

  checkWritable() {
    if (this.#options.isReadOnly)
      throw new Failure(
        403,
        "This agent was fetched from a URL. To change it, fork it with `gitagent init --from`.",
      );
  }

  /**
   * The real path of a file that is inside the folder and not private, by its name or its target.
   * @param {string} path From the folder.
   */
  locate(path) {
    const names = path.split(/[/\\]/);
    const outside = () => new Failure(403, `${path} is outside the folder that is served.`);
    if (isAbsolute(path) || path.includes("\0") || names.includes("..")) throw outside();
    const real = follow(join(this.#root, path));
    if (!isInside(real, this.#root)) throw outside();
    const isHidden = this.#hidden !== undefined && isInside(real, this.#hidden);
    const allNames = [...names, ...relative(this.#root, real).split(sep)];
    if (isHidden || allNames.some(isPrivate) || this.#isDotenv(real))
      throw new Failure(403, `${path} is private. The web UI neither shows nor changes it.`);
    return real;
  }

  /** @param {string} path */
  stat(path) {
    const stats = fs.statSync(this.locate(path), { throwIfNoEntry: false });
    if (stats?.isFile() || stats?.isDirectory()) return stats;
    throw new Failure(404, `There is no file ${path}.`);
  }

  /**
   * @param {string} path
   * @param {number} limit
   */
  read(path, limit) {
    const stats = this.stat(path);
    if (!stats.isFile()) throw new Failure(400, `${path} is a folder.`);
    if (stats.size > limit)
      throw new Failure(413, `${path} is larger than the limit of ${limit} bytes.`);
    return fs.readFileSync(this.locate(path));
  }

  /**
   * @param {string} path
   * @param {string | Buffer} content
   */
  write(path, content) {
    this.checkWritable();
    replaceFile(this.locate(path), content);
  }

  /**
   * @param {string} path
   * @param {string | Buffer} content
   */
  create(path, content) {
    this.checkWritable();
    if (this.has(path)) throw new Failure(409, `${path} exists already. Choose another name.`);
    if (path.endsWith("/")) throw new Failure(400, `Add the file's own name after ${path}`);
    const real = this.locate(path);
    fs.mkdirSync(dirname(real), { recursive: true });
    fs.writeFileSync(real, content, { flag: "wx" });
  }

  /** @param {string} path */
  has(path) {
    return fs.lstatSync(this.locate(path), { throwIfNoEntry: false }) !== undefined;
  }

  /**
   * Of a link, the link goes and its target stays.
   * @param {string} path
   */
  remove(path) {
    this.checkWritable();
    this.stat(path);
    const entry = join(this.locate(dirname(path)), basename(path));
    if (entry === this.#root) throw new Failure(400, "The whole folder cannot be deleted here.");
    if (!fs.lstatSync(entry).isDirectory()) return fs.unlinkSync(entry);
    this.#checkAllShown(entry, path);
    fs.rmSync(entry, { recursive: true });
  }

  /**
   * Where a path leads, from this folder. Undefined if that is outside it.
   * @param {string} path A whole one.
   */
  nameOf(path) {
    const real = follow(path);
    return isInside(real, this.#root) ? relative(this.#root, real).replaceAll(sep, "/") : undefined;
  }

  /**
   * Nobody deletes what they cannot see, such as a repository or keys.
   * @param {string} dir
   * @param {string} path
   */
  #checkAllShown(dir, path) {
    for (const entry of fs.readdirSync(dir, { withFileTypes: true })) {
      const real = join(dir, entry.name);
      if (
        isPrivate(entry.name) ||
        real === this.#hidden ||
        (entry.isFile() && this.#isDotenv(real))
      )
        throw new Failure(
          403,
          `${path} holds ${entry.name}, which is private. Delete it on the machine.`,
        );
      if (entry.isDirectory()) this.#checkAllShown(real, path);
    }
  }

  /**
   * `.env` may be a link to a file of another name, or have one to it.
   * @param {string} real
   */
  #isDotenv(real) {
    const [dotenv, file] = [identify(join(this.#root, ".env")), identify(real)];
    return dotenv !== undefined && dotenv.ino === file?.ino && dotenv.dev === file.dev;
  }
}
