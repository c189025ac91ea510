import { execFileSync } from "node:child_process";
import { json } from "node:stream/consumers";

const { base = "HEAD" } = /** @type {{ base?: string }} */ (await json(process.stdin));
const git = (/** @type {string[]} */ ...args) =>
  execFileSync("git", args, { stdio: ["ignore", "inherit", "inherit"] });

git("diff", "--no-ext-diff", "--end-of-options", base, "--");
console.log("\nUntracked files:");
git("ls-files", "--others", "--exclude-standard");
