// Installs each contender in a folder of its own, as a user's project would have it.

import { execFileSync } from "node:child_process";
import { cpSync, lstatSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../measure.mjs";

const HOME = join(ROOT, ".cache/bench");

/**
 * @typedef {object} Contender
 * @property {string} id
 * @property {string} name
 * @property {"us" | "peer" | "floor"} role
 * @property {string} driver A file of `contenders/`.
 * @property {string[]} packages The first one's version is shown.
 * @typedef {Contender & { dir: string, version?: string, bytes: number, count: number }} Installed
 */

/** @type {Contender[]} */
export const CONTENDERS = [
  {
    id: "gitagent",
    name: "Gitagent",
    role: "us",
    driver: "gitagent",
    packages: ["@open-gitagent/gitagent"],
  },
  {
    id: "previous",
    name: "Gitagent",
    role: "peer",
    driver: "gitagent",
    packages: ["@open-gitagent/gitagent@1.5.2"],
  },
  {
    id: "vercel",
    name: "Vercel AI SDK",
    role: "peer",
    driver: "vercel",
    packages: ["ai@latest", "@ai-sdk/openai-compatible@latest"],
  },
  {
    id: "openai",
    name: "OpenAI Agents",
    role: "peer",
    driver: "openai",
    packages: ["@openai/agents@latest"],
  },
  {
    id: "pi",
    name: "pi agent core",
    role: "peer",
    driver: "pi",
    packages: ["@earendil-works/pi-agent-core@latest", "@earendil-works/pi-ai@latest"],
  },
  { id: "floor", name: "node:http alone", role: "floor", driver: "floor", packages: [] },
];

/** @param {string[]} args */
function npm(args) {
  const quiet = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
  return execFileSync(process.execPath, [String(process.env.npm_execpath), ...args, ...quiet], {
    cwd: ROOT,
    encoding: "utf8",
    stdio: ["ignore", "pipe", "inherit"],
  });
}

/** @param {Contender} contender */
export function install({ id, role, packages }) {
  const dir = join(HOME, id);
  rmSync(dir, { recursive: true, force: true });
  cpSync(join(ROOT, "bench/compare/contenders"), dir, { recursive: true });
  // npm 10 runs `prepare` all the same, and prints its lines before the file's name.
  const pack = () =>
    join(dir, npm(["pack", "--pack-destination", dir]).trim().replace(/.*\n/s, ""));
  const sources = role === "us" ? [pack()] : packages;
  if (sources.length > 0) npm(["install", "--engine-strict", "--prefix", dir, ...sources]);
}

/**
 * @param {Contender} contender
 * @returns {Installed}
 */
export function inspect(contender) {
  const { id, packages } = contender;
  const dir = join(HOME, id);
  if (packages.length === 0) return { ...contender, dir, bytes: 0, count: 0 };
  const modules = join(dir, "node_modules");
  const installed = JSON.parse(readFileSync(join(modules, ".package-lock.json"), "utf8")).packages;
  const files = readdirSync(modules, { recursive: true, encoding: "utf8" }).map((path) =>
    lstatSync(join(modules, path)),
  );
  return {
    ...contender,
    dir,
    version: installed[`node_modules/${packages[0].replace(/(?!^)@.*/, "")}`].version,
    bytes: files.reduce((sum, file) => sum + (file.isFile() ? file.size : 0), 0),
    count: Object.keys(installed).length,
  };
}
