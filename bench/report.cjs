// Preloaded into each measured process, the baseline's too.
process.on("exit", () => require("node:fs").writeSync(3, JSON.stringify(process.resourceUsage())));
