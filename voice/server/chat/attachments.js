// What goes with a typed message.

import { Failure } from "../failure.js";

/** @import { GCImage } from "@open-gitagent/gitagent" */

/** The core scales an image of up to this size down to what the model takes. */
const MAX_IMAGE_BYTES = 20 << 20;
/** In base64 this stays below the core's limit on a prompt. */
const MAX_TOTAL_MB = 64;

/** @type {[string, RegExp][]} By their first bytes, in hex. */
const SIGNATURES = [
  ["image/png", /^89504e47/],
  ["image/jpeg", /^ffd8ff/],
  ["image/gif", /^474946383[79]61/],
  ["image/webp", /^52494646.{8}57454250/],
];

/** @param {Buffer} bytes */
export function imageType(bytes) {
  const start = bytes.toString("hex", 0, 12);
  return SIGNATURES.find(([, signature]) => signature.test(start))?.[0];
}

/** @param {string} given */
export function safeName(given) {
  const name = given.replace(/^.*[/\\]/s, "").replace(/[^\p{L}\p{N}._-]+/gu, "-");
  return (
    [...name]
      .slice(-60)
      .join("")
      .replace(/^[.-]+/, "") || "file"
  );
}

/**
 * Names each file, and shows the model those that are images.
 * @param {Pick<import("../agent/files.js").Files, "find" | "workspace">} files
 * @param {{ text: string, files: string[] }} message
 * @param {string | undefined} otherFolder Set if the chat does not work in the server's workspace.
 * @param {GCImage} [frame] What the camera or the shared screen shows now.
 * @returns {{ content: string, images: GCImage[], unseen: string[] }} `unseen`: the images that are too large.
 */
export function compose(files, { text, files: paths }, otherFolder, frame) {
  const images = frame ? [frame] : [];
  const unseen = [];
  let total = 0;
  const places = paths.map((path) => files.find(path));
  for (const { folder, path } of places) {
    if (folder.stat(path).size > MAX_IMAGE_BYTES) {
      if (/\.(png|jpe?g|gif|webp)$/i.test(path)) unseen.push(path);
      continue;
    }
    const bytes = folder.read(path, MAX_IMAGE_BYTES);
    const mimeType = imageType(bytes);
    if (!mimeType) continue;
    total += bytes.length;
    if (total > MAX_TOTAL_MB << 20)
      throw new Failure(413, `The images of a message may have ${MAX_TOTAL_MB} MB in all.`);
    images.push({ mimeType, data: bytes.toString("base64") });
  }
  // Tools start from the workspace, so a file elsewhere needs its whole path.
  const names = places.map(({ folder, path }) =>
    folder === files.workspace && !otherFolder ? path : folder.locate(path),
  );
  return { content: withFiles(text, names), images, unseen };
}

/** @type {(text: string, paths: string[]) => string} A message, with a line for each file. */
export function withFiles(text, paths) {
  const lines = paths.map((path) => `[File saved to: ${path}]`);
  return [text.trim(), lines.join("\n")].filter(Boolean).join("\n\n");
}
