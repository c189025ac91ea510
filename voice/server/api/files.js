// Browsing, editing, downloading and uploading files.

import { createHash } from "node:crypto";
import { readdirSync } from "node:fs";
import { extname, posix } from "node:path";
import { imageType, safeName } from "../chat/attachments.js";
import { Failure } from "../failure.js";
import { readBody } from "../http/body.js";
import { optional, required } from "../http/fields.js";
import { forEditor, inStyleOf } from "./line-ends.js";

/**
 * @import { FolderEntry, Opened } from "../../protocol.js"
 * @typedef {ReturnType<import("../agent/files.js").Files["find"]>} Place
 */

const MAX_EDITED_BYTES = 1 << 20;
const MAX_ENTRIES = 2000;
const BY_NAME = new Intl.Collator("en", { numeric: true });

/** @param {string | Buffer} content */
const versionOf = (content) => createHash("sha256").update(content).digest("hex");

/** @param {Buffer} bytes */
function asText(bytes) {
  const text = bytes.toString();
  return !bytes.includes(0) && Buffer.from(text).equals(bytes) ? text : undefined;
}

/**
 * @param {import("../agent/agent.js").Agent} agent
 * @returns {import("../http/handler.js").Routes}
 */
export function fileRoutes(agent) {
  const { files, secrets, config } = agent;

  /** @type {(place: Place) => Opened} */
  function list({ folder, path }) {
    const found = readdirSync(folder.locate(path), { withFileTypes: true }).sort(
      (a, b) =>
        Number(b.isDirectory()) - Number(a.isDirectory()) || BY_NAME.compare(a.name, b.name),
    );
    /** @type {FolderEntry[]} */
    const entries = found.slice(0, MAX_ENTRIES).flatMap(({ name }) => {
      try {
        const stats = folder.stat(posix.join(path, name));
        return [{ name, isFolder: stats.isDirectory(), size: stats.size }];
      } catch {
        // What cannot be opened is not listed.
        return [];
      }
    });
    const total = entries.length + Math.max(0, found.length - MAX_ENTRIES);
    return { kind: "folder", entries, total };
  }

  /** @type {(place: Place) => Opened} */
  function open({ folder, path }) {
    const stats = folder.stat(path);
    const { size } = stats;
    if (stats.isDirectory()) return list({ folder, path });
    if (size > config.maxFileBytes) return { kind: "large", size };
    const bytes = folder.read(path, config.maxFileBytes);
    if (imageType(bytes)) return { kind: "image", size };
    const text = size > MAX_EDITED_BYTES ? undefined : asText(bytes);
    if (text === undefined) return { kind: "binary", size };
    return {
      kind: "text",
      text: forEditor(text),
      version: versionOf(bytes),
      isMasked: secrets.holdsSecret(text),
    };
  }

  /**
   * Commits a change if it is to the agent, by whichever path the page has reached that.
   * @param {Place} place
   * @param {string} verb
   */
  function changed({ folder, path }, verb) {
    const own = files.agent.nameOf(folder.locate(path));
    if (own && !agent.folders.isFetched) return agent.commit(own, `${verb} ${own}`);
    agent.edited();
    return {};
  }

  return {
    "GET /api/files": (fields) => open(files.find(optional(fields, "path"))),

    "GET /api/files/bytes"(fields) {
      const { folder, path } = files.find(optional(fields, "path"));
      const bytes = folder.read(path, config.maxFileBytes);
      if (secrets.holdsSecret(bytes))
        throw new Failure(403, `${path} holds a key, so it is not sent.`);
      return bytes;
    },

    "POST /api/files"(fields) {
      const { folder, path } = files.find(required(fields, "path"));
      folder.create(path, optional(fields, "text"));
      return changed({ folder, path }, "Add");
    },

    async "PUT /api/files"(fields) {
      const { folder, path } = files.find(optional(fields, "path"));
      const old = folder.read(path, MAX_EDITED_BYTES);
      if (versionOf(old) !== required(fields, "version"))
        throw new Failure(409, `${path} has changed since you opened it, so it was not saved.`);
      if (secrets.holdsSecret(old))
        throw new Failure(403, `${path} holds a key. Edit it on the machine.`);
      const text = inStyleOf(optional(fields, "text"), old.toString());
      folder.write(path, text);
      return { version: versionOf(text), ...(await changed({ folder, path }, "Edit")) };
    },

    "DELETE /api/files"(fields) {
      const { folder, path } = files.find(optional(fields, "path"));
      folder.remove(path);
      return changed({ folder, path }, "Delete");
    },

    async "POST /api/uploads"(fields, request) {
      const name = safeName(required(fields, "name"));
      const bytes = await readBody(
        request,
        config.maxFileBytes,
        "GITAGENT_MAX_FILE_BYTES sets it.",
      );
      const ending = extname(name);
      const { folder, start } = files.uploads;
      const stem = start + name.slice(0, name.length - ending.length);
      let path = stem + ending;
      for (let count = 2; folder.has(path); count++) path = `${stem}-${count}${ending}`;
      folder.create(path, bytes);
      // The state folder may have been made just now, and so not ignore itself yet.
      if (folder !== files.workspace) folder.write(".gitignore", "*\n");
      return { path: folder.link(path) };
    },
  };
}
