// Gets a llama-server: the user's own, else conda-forge's.

import { existsSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { findProgram, startProgram } from "./programs.mjs";

const INSTALLERS = ["micromamba", "mamba", "conda"];

// With an NVIDIA driver present, the solver would pick a CUDA build and gigabytes of libraries.
// macOS has no such build, so any of its builds will do.
const PACKAGE = process.platform === "darwin" ? "llama.cpp" : "llama.cpp=*=cpu*";

const WHAT_TO_INSTALL = `The demo needs llama.cpp. Install one of these, then run it again:
  - llama.cpp itself, so that llama-server is on PATH:
      brew install llama.cpp      (macOS, Linux)
      winget install llama.cpp    (Windows)
  - micromamba, mamba or conda: the demo then gets llama.cpp from conda-forge by itself.`;

/**
 * @param {import("./local-model.mjs").Setup} setup
 * @returns {Promise<string>} The program's path.
 */
export async function ensureLlamaServer({ cacheDir, env, progress }) {
  const own = findProgram("llama-server", env.PATH);
  if (own) return own;

  const prefix = join(cacheDir, "llama.cpp");
  const bin = join(prefix, process.platform === "win32" ? "Library/bin" : "bin");
  // An interrupted install can leave the program without its libraries.
  const finished = join(prefix, ".finished");
  const cached = existsSync(finished) && findProgram("llama-server", bin);
  if (cached) return cached;

  const installer = INSTALLERS.map((name) => findProgram(name, env.PATH)).find(Boolean);
  if (!installer) throw new Error(WHAT_TO_INSTALL);

  progress.step("Installing llama.cpp from conda-forge (up to 1 GB on disk)");
  await rm(prefix, { recursive: true, force: true });
  const channel = ["--override-channels", "--channel", "conda-forge"];
  const args = ["create", "--yes", "--quiet", "--prefix", prefix, ...channel, PACKAGE];
  const install = startProgram(installer, args, env);
  const installed = (await install.exited) === 0 && findProgram("llama-server", bin);
  if (!installed) {
    throw new Error(
      `${installer} could not install llama.cpp:\n${install.output()}\n\n` +
        "Run the demo again, or install llama.cpp yourself so that llama-server is on PATH.",
    );
  }
  await writeFile(finished, "");
  return installed;
}
