// One query with the options in the argument. Prints the count of good results, and the answer.

const { query, tool } = require("../..");

const text = tool("text", "", {}, ({ bytes }) => "Some words here\n".repeat(bytes / 16));

async function main() {
  let [results, answer] = [0, ""];
  for await (const message of query({ ...JSON.parse(process.argv[2]), tools: [text] })) {
    if (message.type === "assistant") answer = message.content;
    else if (message.type === "tool_result" && !message.isError) results++;
    else if (message.type === "tool_result") console.log(message.content);
    else if (message.type === "system" && /error|warning/.test(message.subtype)) {
      // That is expected of the larger memories.
      if (!message.content.includes("outgrown the prompt")) console.log(message.content);
    }
  }
  console.log(results, answer);
}
main();
