#!/usr/bin/env node
// The `gitagent` command. The engine decides everything; this lends it the streams and signals.

const { isatty, ReadStream } = require("node:tty");
const { Bridge } = require("./engine/bridge.js");
const { messageOf } = require("./engine/errors.js");
const { readAll, openTerminal, Lines } = require("./terminal/stdin.js");

/** @type {InstanceType<typeof Lines> | undefined} */
let lines;
/** @type {InstanceType<typeof Lines> | undefined} The keyboard's, when stdin is a pipe. */
let typedLines;
/** @type {InstanceType<typeof import("./terminal/footer.js").Footer> | undefined} */
let footer;
/** @type {InstanceType<typeof import("./terminal/editor.js").Editor> | undefined} */
let editor;
/** @type {ReturnType<typeof openMessages> | undefined} */
let messages;
/** @type {NodeJS.WriteStream["write"] | undefined} The real one, once stdout is redirected. */
let writeProtocol;
let isEditing = false;
/** @type {Set<NodeJS.WriteStream>} */
const written = new Set();
let hasLostOutput = false;

/**
 * Flushes a stream at exit, and handles its errors.
 * @param {"stdout" | "stderr"} stream
 */
function watch(stream) {
  const output = process[stream];
  if (written.has(output)) return output;
  written.add(output);
  return output.on("error", (/** @type {NodeJS.ErrnoException} */ error) => {
    // A reader such as `head` may leave early. A full disk is another matter.
    if (error.code === "EPIPE" || stream === "stderr" || hasLostOutput) return;
    hasLostOutput = true;
    write({ stream: "stderr", text: `Error: the answer could not be written: ${error.message}\n` });
  });
}

/** @param {{ stream: "stdout" | "stderr", text: string }} request */
function write({ stream, text }) {
  writeTo(watch(stream), text);
}

/**
 * @param {NodeJS.WriteStream} output
 * @param {string} text
 * @param {(error: unknown) => void} [flushed]
 */
function writeTo(output, text, flushed) {
  const write = (output === process.stdout && writeProtocol) || output.write;
  write.call(output, text, "utf8", flushed);
}

/** Hands stdin and stdout to a protocol, whose client would choke on what a plugin prints. */
function openMessages() {
  writeProtocol = process.stdout.write;
  process.stdout.write = process.stderr.write.bind(watch("stderr"));
  return require("./terminal/messages.js").readMessages(process.stdin);
}

/** @param {number} code */
async function exit(code) {
  lines?.close();
  typedLines?.close();
  footer?.close();
  await Promise.all(
    [...written].map((output) => new Promise((flushed) => writeTo(output, "", flushed))),
  );
  // An error event follows its write's callback.
  setImmediate(() => process.exit(code || Number(hasLostOutput)));
}

// Anyone can list a process's arguments, and a title replaces them.
if (process.argv.some((arg) => /^--(pat|sandbox-token)(=|$)|:\/\/[^/\s]*@/.test(arg)))
  process.title = "gitagent";

// Stdout is for the answer, so what plugins log goes to stderr.
const { log, info, debug } = console;
console.log = console.info = console.debug = (...values) => console.error(...values);

try {
  // In `git diff | gitagent …` a question is answered on the terminal, never by the piped text.
  const terminal = !isatty(0) && isatty(2) ? openTerminal() : undefined;
  const keyboard = isatty(0) || terminal !== undefined;
  const ttys = { stdin: isatty(0), stdout: isatty(1), stderr: isatty(2), keyboard };
  const openKeyboard = () => (terminal === undefined ? process.stdin : new ReadStream(terminal));
  // Each is loaded when it is first needed, which in a piped run is never.
  const useLines = () => (lines ??= new Lines(process.stdin));
  const useTypedLines = () => (typedLines ??= ttys.stdin ? useLines() : new Lines(openKeyboard()));
  const useFooter = () => (footer ??= new (require("./terminal/footer.js").Footer)());
  const useEditor = () =>
    (editor ??= new (require("./terminal/editor.js").Editor)(useFooter(), openKeyboard(), () =>
      bridge.send("SIGINT"),
    ));
  /** @type {import("./engine/protocol").Servers} */
  const servers = {
    write,
    readAll: ({ patienceMs }) => readAll(patienceMs),
    readLine: ({ prompt }, signal) =>
      isEditing ? useEditor().read() : useLines().read(prompt, signal),
    async readMessage() {
      messages ??= openMessages();
      return (await messages.next()).value ?? null;
    },
    readSecret: ({ prompt }, signal) => useLines().readSecret(prompt, signal),
    question: ({ prompt, isLive }, signal) =>
      (isLive ? useEditor() : useTypedLines()).ask(prompt, signal),
    show({ view }) {
      if ("text" in view) return useFooter().show(view);
      isEditing = view.part !== "noEditor";
      useEditor().show(view);
    },
    startWebUi({ webUi }) {
      // A server has no answer, and its address belongs on stdout.
      Object.assign(console, { log, info, debug });
      watch("stdout");
      watch("stderr");
      return require("./terminal/web-ui.js").start(webUi);
    },
    stopWebUi: () => require("./terminal/web-ui.js").stop(),
  };
  const bridge = new Bridge(
    "NativeCli",
    { args: process.argv.slice(2), ttys },
    servers,
    (event) => {
      if (event.event === "exit") exit(event.data);
    },
  );
  if (ttys.stdout) {
    const measure = () => bridge.send({ columns: process.stdout.columns });
    process.stdout.on("resize", measure);
    measure();
  }
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"])
    process.on(signal, () => bridge.send(signal));
} catch (error) {
  write({ stream: "stderr", text: `Error: ${messageOf(error)}\n` });
  exit(1);
}
