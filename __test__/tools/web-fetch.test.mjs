import assert from "node:assert/strict";
import { createServer } from "node:http";
import { test } from "node:test";
import { calls, say } from "../support/model.mjs";
import { run } from "../support/run.mjs";
import { listen } from "../support/servers.mjs";

const html = (body) => [200, { "content-type": "text/html" }, body];

/** `pages` has `[status, headers, body]` by the last part of a URL. */
async function site(t, pages) {
  const asked = [];
  const server = createServer(({ url }, response) => {
    asked.push(url);
    const [status, headers, body] = pages[url.split("/").at(-1)] ?? [404, {}, "Gone"];
    response.writeHead(status, headers).end(body);
  });
  const host = `127.0.0.1:${await listen(t, server)}`;
  return { host, url: `http://${host}`, asked };
}

async function get(t, options, ...urls) {
  const script = [calls(...urls.map((url) => ["web_fetch", { url }])), say("Done")];
  return (await run(t, script, options)).results.map(({ content }) => content);
}

test("a page comes as Markdown, within limits", async (t) => {
  const { url, host } = await site(t, {
    page: html(
      '<head><title>T</title></head><h1>Head</h1><script>x()</script><p>See <a href="/b">this</a>',
    ),
    latin: [
      200,
      { "content-type": "text/plain; charset=ISO-8859-1" },
      Buffer.from("café", "latin1"),
    ],
    moved: [302, { location: "/latin" }],
    loop: [302, { location: "/loop" }],
    big: html("x".repeat(6 << 20)),
    deep: html("<div>".repeat(100_000)),
    binary: [200, { "content-type": "image/png" }, Buffer.alloc(9)],
    long: [200, {}, "word ".repeat(20_000)],
  });
  const names = ["page", "moved", "loop", "big", "deep", "binary", "long", "absent"];
  const permissions = { allow: [`web_fetch(${host})`] };
  const [page, moved, ...rest] = await get(
    t,
    { permissions },
    ...names.map((it) => `${url}/${it}`),
    "file:///etc/hostname",
  );
  assert.deepEqual([page, moved], ["# Head\n\nSee [this](/b)", "café"]);
  const causes = [
    /5 redirects/,
    /limit of 5 MB/,
    /nested past/,
    /not text/,
    /All of it is in/,
    /HTTP 404/,
    /not a URL/,
  ];
  for (const [index, cause] of causes.entries()) assert.match(rest[index], cause);
});

test("a private address needs a rule or an approval, however it is reached", async (t) => {
  const inner = await site(t, { page: html("Inner") });
  const outer = await site(t, { away: [302, { location: `${inner.url}/page` }] });
  const port = inner.host.split(":")[1];
  const spellings = ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"];
  for (const result of await get(t, {}, ...spellings.map((it) => `http://${it}:${port}/page`))) {
    assert.match(result, /needs approval/);
  }
  const permissions = { allow: [`web_fetch(${outer.host})`] };
  assert.match(
    (await get(t, { permissions }, `${outer.url}/away`))[0],
    /another server, which was not fetched/,
  );
  assert.deepEqual(inner.asked, []);
  assert.deepEqual(
    await get(t, { canUseTool: () => ({ behavior: "allow" }) }, `${inner.url}/page`),
    ["Inner"],
  );
});

test("where the agent has no other way out, any address does", async (t) => {
  const confined = [
    { permissionMode: "plan" },
    { disallowedTools: ["cli"] },
    { permissions: { deny: ["cli"] } },
  ];
  if (process.platform === "linux") confined.push({ sandbox: true });
  for (const options of confined) {
    assert.match((await get(t, options, "http://docs.invalid/page"))[0], /needs approval/);
  }
  const permissions = { deny: ["WebFetch(domain:invalid)"] };
  assert.match((await get(t, { permissions }, "http://docs.invalid./"))[0], /denies it/);
});
