// The jobs: a small repository, a request as a user would type it, and a check of the outcome.

import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";

/**
 * @typedef {object} Job
 * @property {string} id
 * @property {Record<string, string>} files
 * @property {string} prompt
 * @property {(dir: string, answer: string) => boolean} passes A check that throws has failed.
 */

/** @type {(dir: string, path: string) => string} */
const read = (dir, path) => readFileSync(join(dir, path), "utf8");

/** @type {(dir: string, script: string) => boolean} */
const holds = (dir, script) =>
  spawnSync(process.execPath, ["-e", `process.exit((${script}) ? 0 : 1)`], {
    cwd: dir,
    timeout: 10_000,
  }).status === 0;

/** @param {unknown} value */
const json = (value) => `${JSON.stringify(value, null, 2)}\n`;

const PACKAGE = { name: "ledger", version: "1.4.2", license: "MIT", main: "index.js" };
const README = "# Mailer\n\nSends newsletters.\n\nSubscribers recieve one message a week.\n";
const LOG = Array.from({ length: 40 }, (_, n) => {
  const level = n % 6 === 1 ? "ERROR" : "INFO";
  return `${level} request ${100 + n}\n`;
}).join("");

/** @type {Job[]} */
export const JOBS = [
  {
    id: "read-setting",
    files: { "config/server.json": json({ name: "shop", workers: 4, host: "::", port: 8317 }) },
    prompt: "Which port is set in config/server.json?",
    passes: (_, answer) => answer.includes("8317"),
  },
  {
    id: "find-definition",
    files: {
      "src/mail.js": "exports.send = () => {};\n",
      "src/papers/incoming.js": "function parseInvoice(text) {\n  return text.split(';');\n}\n",
      "src/invoice.js": "exports.total = (lines) => lines.length;\n",
    },
    prompt: "Which file in this repository defines the function parseInvoice?",
    passes: (_, answer) => answer.includes("incoming.js"),
  },
  {
    id: "create-file",
    files: { "package.json": json(PACKAGE) },
    prompt: "Create a .gitignore that ignores node_modules and dist.",
    passes: (dir) =>
      ["node_modules/a", "dist/a"].every(
        (path) => spawnSync("git", ["check-ignore", "-q", path], { cwd: dir }).status === 0,
      ),
  },
  {
    id: "fix-typo",
    files: { "README.md": README },
    prompt: 'Fix the typo "recieve" in README.md.',
    passes: (dir) => read(dir, "README.md").trim() === README.replace("recieve", "receive").trim(),
  },
  {
    id: "bump-version",
    files: { "package.json": json(PACKAGE) },
    prompt: "Set the version in package.json to 1.5.0.",
    passes: (dir) =>
      isDeepStrictEqual(JSON.parse(read(dir, "package.json")), { ...PACKAGE, version: "1.5.0" }),
  },
  {
    id: "run-script",
    files: { "build.js": 'console.log("checksum", (7919 * 104729).toString(16));\n' },
    prompt: "Run node build.js and tell me the checksum that it prints.",
    passes: (_, answer) => answer.includes((7919 * 104729).toString(16)),
  },
  {
    id: "fix-bug",
    files: {
      "sum.js":
        "exports.sum = (numbers) => {\n  let total = 0;\n" +
        "  for (let i = 1; i < numbers.length; i++) total += numbers[i];\n  return total;\n};\n",
    },
    prompt: "sum([1, 2, 3]) gives 5 instead of 6. Fix the bug in sum.js.",
    passes: (dir) =>
      holds(dir, "require('./sum').sum([4, 2, 3]) === 9 && require('./sum').sum([]) === 0"),
  },
  {
    id: "add-function",
    files: { "numbers.js": "exports.isEven = (n) => n % 2 === 0;\n" },
    prompt: "Add an exported function isOdd to numbers.js.",
    passes: (dir) =>
      holds(dir, "((n) => n.isOdd(3) && !n.isOdd(4) && n.isEven(4))(require('./numbers'))"),
  },
  {
    id: "count-lines",
    files: { "logs/app.log": LOG },
    prompt: "How many lines of logs/app.log contain ERROR?",
    passes: (_, answer) => /\b(7|seven)\b/i.test(answer),
  },
  {
    id: "git-history",
    files: { "index.js": "\n" },
    prompt: "What is the author's email address in the latest git commit?",
    passes: (_, answer) => answer.includes("bench@example.com"),
  },
  {
    id: "move-file",
    files: { "notes.txt": "Call the printer on Monday.\n", "docs/index.md": "# Docs\n" },
    prompt: "Move notes.txt into the docs folder.",
    passes: (dir) =>
      !existsSync(join(dir, "notes.txt")) &&
      read(dir, "docs/notes.txt") === "Call the printer on Monday.\n",
  },
  {
    id: "repair-json",
    files: { "settings.json": '{\n  "theme": "dark"\n  "fontSize": 14\n}\n' },
    prompt: "settings.json does not parse. Repair it and keep its values.",
    passes: (dir) =>
      isDeepStrictEqual(JSON.parse(read(dir, "settings.json")), { theme: "dark", fontSize: 14 }),
  },
  {
    id: "rename",
    files: {
      "users.js": "exports.getUser = (id) => ({ id });\n",
      "app.js": 'exports.owner = () => require("./users").getUser(1).id;\n',
    },
    prompt: "Rename getUser to fetchUser in users.js and app.js.",
    passes: (dir) =>
      holds(dir, "require('./app').owner() === 1 && require('./users').fetchUser(2).id === 2") &&
      !`${read(dir, "users.js")}${read(dir, "app.js")}`.includes("getUser"),
  },
  {
    id: "add-to-list",
    files: { "requirements.txt": "flask==3.0.3\nrequests==2.32.3\n" },
    prompt: "Add redis==5.0.8 to requirements.txt.",
    passes: (dir) =>
      isDeepStrictEqual(read(dir, "requirements.txt").trim().split(/\s+/).sort(), [
        "flask==3.0.3",
        "redis==5.0.8",
        "requests==2.32.3",
      ]),
  },
];
