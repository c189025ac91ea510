// Finds and starts other programs. None of them outlives this process.

import { spawn } from "node:child_process";
import { accessSync, constants, statSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const TETHER = fileURLToPath(new URL("tether.mjs", import.meta.url));
const KEPT_OUTPUT_CHARS = 2000;

/**
 * @typedef {object} RunningProgram
 * @property {Promise<number>} exited Its exit code.
 * @property {() => string} output The end of what it has printed.
 * @property {() => Promise<void>} stop Resolves once the process is gone.
 */

/**
 * @param {string} name
 * @param {string} searchPath Folders, joined as in PATH.
 * @returns {string | undefined}
 */
export function findProgram(name, searchPath = "") {
  const file = process.platform === "win32" ? `${name}.exe` : name;
  return searchPath
    .split(delimiter)
    .filter(Boolean)
    .map((folder) => resolve(folder, file))
    .find(isExecutable);
}

/**
 * @param {string} program
 * @param {string[]} args
 * @param {NodeJS.ProcessEnv} env
 * @returns {RunningProgram}
 */
export function startProgram(program, args, env) {
  const tether = spawn(process.execPath, [TETHER, program, ...args], { env });
  let output = "";
  /** @param {string} text */
  const keep = (text) => {
    output = (output + text).slice(-KEPT_OUTPUT_CHARS);
  };
  tether.stdout.setEncoding("utf8").on("data", keep);
  tether.stderr.setEncoding("utf8").on("data", keep);
  tether.on("error", (error) => keep(error.message));
  /** @type {Promise<number>} */
  const exited = new Promise((done) => tether.on("close", (code) => done(code ?? 1)));
  return {
    exited,
    output: () => output.trim(),
    async stop() {
      tether.stdin.destroy();
      await exited;
    },
  };
}

/** @param {string} path */
function isExecutable(path) {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
