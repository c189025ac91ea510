// Saves the clipboard's image as a file. A terminal pastes only text, so the desktop is asked.

const { execFile } = require("node:child_process");
const { mkdtempSync, rmSync, writeFileSync } = require("node:fs");
const { tmpdir } = require("node:os");
const { join } = require("node:path");
const { promisify } = require("node:util");

const LIMITS = { timeout: 5000, maxBuffer: 128 << 20 };
const PNG_START = "\x89PNG";
const WINDOWS_SCRIPT =
  "Add-Type -AssemblyName System.Windows.Forms; $bytes = [IO.MemoryStream]::new(); " +
  "[Windows.Forms.Clipboard]::GetImage().Save($bytes, 'Png'); [Convert]::ToBase64String($bytes.ToArray())";

/** @type {string | undefined} */
let folder;
let count = 0;

/** @returns {[string[], (output: Buffer) => Buffer]} A command, and how to get a PNG from its output. */
function reader() {
  if (process.platform === "darwin") {
    // The output has the form «data PNGf89504E47…».
    const fromHex = (/** @type {Buffer} */ output) =>
      Buffer.from(/PNGf(\w+)/.exec(String(output))?.[1] ?? "", "hex");
    return [["osascript", "-e", "the clipboard as «class PNGf»"], fromHex];
  }
  if (process.platform === "win32") {
    const command = ["powershell", "-NoProfile", "-STA", "-Command", WINDOWS_SCRIPT];
    return [command, (output) => Buffer.from(String(output), "base64")];
  }
  const command = process.env.WAYLAND_DISPLAY
    ? ["wl-paste", "--type", "image/png"]
    : ["xclip", "-selection", "clipboard", "-target", "image/png", "-out"];
  return [command, (output) => output];
}

function makeFolder() {
  const made = mkdtempSync(join(tmpdir(), "gitagent-paste-"));
  process.on("exit", () => rmSync(made, { recursive: true, force: true }));
  return made;
}

/** @returns {Promise<string>} The file's path. It is deleted at exit. The error is for the user. */
async function saveClipboardImage() {
  const [[program, ...args], decode] = reader();
  const image = await promisify(execFile)(program, args, { ...LIMITS, encoding: "buffer" }).then(
    ({ stdout }) => decode(stdout),
    (error) => {
      if (error.code === "ENOENT") throw new Error(`Install ${program} to paste images.`);
    },
  );
  if (image?.toString("latin1", 0, 4) !== PNG_START) throw new Error("The clipboard has no image.");
  folder ??= makeFolder();
  const file = join(folder, `image-${++count}.png`);
  writeFileSync(file, image);
  return file;
}

module.exports = { saveClipboardImage };
