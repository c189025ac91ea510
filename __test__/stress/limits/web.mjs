// Past the limits of the web UI's server.

import { once } from "node:events";
import { until } from "../../support/machine.mjs";
import { stall } from "../../support/model.mjs";
import { ask, signIn } from "../../support/web.mjs";
import { MB, times, vast } from "./sizes.mjs";

/** A case whose server is used by `use`, which gives what it was told. */
const served = (use) => ({
  args: ["--voice", "--port", "0"],
  isPlain: true,
  async visits({ said, signal }) {
    const address = () => /http:\/\/localhost:\S+/.exec(said())?.[0];
    await until(address);
    try {
      return JSON.stringify(await use(new URL(address())));
    } finally {
      signal("SIGINT");
    }
  },
});
const signedIn = (use) => served(async (url) => use({ ...(await signIn(url)), port: url.port }));
const firstError = async (chat) => {
  await until(() => chat.of("error").length > 0);
  return chat.of("error")[0];
};

export const WEB = {
  "wrong passwords": {
    env: { GITAGENT_PASSWORD: "right" },
    ...served(async ({ port, origin }) => {
      const headers = { origin, "content-type": "application/x-www-form-urlencoded" };
      const guess = async (password, from = 1) => {
        const body = `username=admin&password=${password}`;
        const request = { method: "POST", headers, body, localAddress: `127.0.0.${from}` };
        return (await ask(port, "/sign-in", request)).status;
      };
      const statuses = [await guess("x".repeat(5000))];
      for (const _ of times(11, String)) statuses.push(await guess("wrong"));
      for (const from of times(91, (n) => n + 2)) statuses.push(await guess("wrong", from));
      return statuses;
    }),
    says: /\[413(,401){10},429(,401){90},429\]/,
  },
  "a socket message": {
    ...signedIn(async ({ visit }) => {
      const chat = await visit();
      chat.type("x".repeat(4 * MB));
      return (await once(chat.socket, "close"))[0];
    }),
    says: /Max payload size exceeded.*1009/s,
  },
  "the messages that wait": {
    replies: () => [stall("Half")],
    ...signedIn(async ({ visit }) => {
      const chat = await visit();
      for (const text of times(52, String)) chat.type(text);
      return firstError(chat);
    }),
    says: /50 messages are waiting/,
  },
  "the files of a message": {
    ...signedIn(async ({ visit }) => {
      const chat = await visit();
      chat.type("Go", Array(100_000).fill("a.png"));
      return firstError(chat);
    }),
    says: /at most 100 paths/,
  },
  "the images of a message": {
    files: { "a.png": Buffer.from("89504e470d0a1a0a", "hex") },
    makes: vast("a.png", "3M"),
    ...signedIn(async ({ visit }) => {
      const chat = await visit();
      chat.type("Go", Array(100).fill("a.png"));
      return firstError(chat);
    }),
    says: /64 MB in all/,
  },
  "a request and an upload": {
    ...signedIn(({ port, headers }) => {
      const post = async (path, type) => {
        const declared = { "content-type": type, "content-length": 2 ** 33 };
        const request = { method: "POST", headers: { ...headers, ...declared } };
        return (await ask(port, path, request)).text;
      };
      return Promise.all([
        post("/api/files", "application/json"),
        post("/api/uploads?name=a", "image/png"),
      ]);
    }),
    says: /limit of 8 MB.*limit of 20 MB/,
  },
  "a file that is opened": {
    files: { a: "x".repeat(MB + 1) },
    makes: vast("b"),
    ...signedIn(async ({ api }) => [
      await api("GET", "files", { path: "a" }),
      await api("GET", "files", { path: "b" }),
      await api("GET", "files/bytes", { path: "b" }),
    ]),
    says: /"binary".*"large".*"status":413/,
  },
  "a folder that is listed": {
    makes: "mkdir a; (cd a; seq 5000 | xargs touch)",
    ...signedIn(async ({ api }) => {
      const { entries, total } = await api("GET", "files", { path: "a" });
      return `${entries.length} of ${total}`;
    }),
    says: /2000 of 5000/,
  },
  "a result that a page is sent": {
    files: { a: "x".repeat(90_000) },
    call: () => ["read", { path: "a" }],
    ...signedIn(async ({ visit }) => {
      const chat = await visit();
      await chat.ask("Go");
      return chat.all("tool")[0].result.length;
    }),
    says: /\n300\d\d$/,
  },
};
