// Browsing, editing, downloading and uploading files.

import { createHash } from "node:crypto";
import { readdirSync } from "node:fs";
import { extname, posix } from "node:path";
import { imageType } from "../chat/attachments.js";
import { Failure, optional, required } from "../failure.js";
import { readBody } from "../http/body.js";

/**
 * @import { FolderEntry, Opened } from "../../protocol.js"
 * @typedef {ReturnType<import("../agent/files.js").Files["find"]>} Place
 */

const MAX_EDITED_BYTES = 1 << 20;
const MAX_ENTRIES = 2000;

/** @param {string | Buffer} content */
const versionOf = (content) => createHash("sha256").update(content).digest("hex");

/** @param {Buffer} bytes */
function asText(bytes) {
  const text = bytes.toString();
  return !bytes.includes(0) && Buffer.from(text).equals(bytes) ? text : undefined;
}

/**
 * An editor in a page has only LF, and the file keeps its own line ends and BOM.
 * @param {string} text
 * @param {string} old
 */
function inStyleOf(text, old) {
  const isCrlf = old.includes("\r\n") && !/(^|[^\r])\n/.test(old);
  return (
    (old.startsWith("\ufeff") ? "\ufeff" : "") + (isCrlf ? text.replace(/\r?\n/g, "\r\n") : text)
  );
}

/** @param {string} given */
function safeName(given) {
  const name = given.replace(/^.*[/\\]/s, "").replace(/[^\p{L}\p{N}._-]+/gu, "-");
  return (
    [...name]
      .slice(-60)
      .join("")
      .replace(/^[.-]+/, "") || "file"
  );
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
      (a, b) => Number(b.isDirectory()) - Number(a.isDirectory()) || a.name.localeCompare(b.name),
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
    const shown = text.replace(/^\ufeff/, "").replaceAll("\r\n", "\n");
    return {
      kind: "text",
      text: shown,
      version: versionOf(bytes),
      isMasked: secrets.holdsSecret(text),
    };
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
      folder.create(path, "");
      agent.edited();
    },

    "PUT /api/files"(fields) {
      const { folder, path } = files.find(optional(fields, "path"));
      const old = folder.read(path, MAX_EDITED_BYTES);
      if (versionOf(old) !== required(fields, "version"))
        throw new Failure(
          409,
          `${path} has changed since you opened it, so it was not saved. Copy your text, then discard it to see the file as it is now.`,
        );
      if (secrets.holdsSecret(old))
        throw new Failure(403, `${path} holds a key. Edit it on the machine.`);
      const text = inStyleOf(optional(fields, "text"), old.toString());
      folder.write(path, text);
      agent.edited();
      return { version: versionOf(text) };
    },

    "DELETE /api/files"(fields) {
      const { folder, path } = files.find(optional(fields, "path"));
      folder.remove(path);
      agent.edited();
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
