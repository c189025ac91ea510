// A stand-in for Bedrock in which Amazon's own libraries check our signature and frame the events.
import { createHash, createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { installSdks, runLiveTests } from "./tools.mjs";

const REGION = "eu-west-1";
const CREDENTIALS = { accessKeyId: "ID", secretAccessKey: "se/cr+et", sessionToken: "to/ken==" };
const WINDOW_BYTES = 100_000;

const usage = { inputTokens: 9, outputTokens: 5, cacheReadInputTokens: 20, totalTokens: 34 };
const CALL = {
  contentBlockStart: { contentBlockIndex: 0, start: { toolUse: { toolUseId: "t", name: "read" } } },
  contentBlockDelta: {
    contentBlockIndex: 0,
    delta: { toolUse: { input: '{"path":"notes.txt"}' } },
  },
  messageStop: { stopReason: "tool_use" },
  metadata: { usage },
};
const ANSWER = {
  contentBlockDelta: { contentBlockIndex: 0, delta: { text: "Done" } },
  messageStop: { stopReason: "end_turn" },
  metadata: { usage },
};

/** The hash in the form that Amazon's signer takes. */
class Sha256 {
  /** @param {string | Uint8Array} [secret] */
  constructor(secret) {
    this.hash = secret ? createHmac("sha256", secret) : createHash("sha256");
  }

  /** @param {string | Uint8Array} data */
  update(data) {
    this.hash.update(data);
  }

  async digest() {
    return this.hash.digest();
  }
}

/**
 * The `authorization` header that Amazon's signer gives this request.
 * @param {(name: string) => any} sdk
 * @param {import("node:http").IncomingMessage} request
 * @param {string} body
 */
async function authorization(sdk, { method, url, headers }, body) {
  const { SignatureV4 } = sdk("@smithy/signature-v4");
  const options = { credentials: CREDENTIALS, region: REGION, service: "bedrock" };
  const signer = new SignatureV4({ ...options, sha256: Sha256, applyChecksum: false });
  const time = String(headers["x-amz-date"]).replace(/(....)(..)(..T..)(..)/, "$1-$2-$3:$4:");
  const unsigned = { method, path: url, headers: { host: headers.host }, body };
  return (await signer.sign(unsigned, { signingDate: new Date(time) })).headers.authorization;
}

/**
 * @param {(name: string) => any} sdk
 * @param {object} events By name.
 */
function frames(sdk, events) {
  const { EventStreamCodec } = sdk("@smithy/core/event-streams");
  const codec = new EventStreamCodec(String, Buffer.from);
  const encoded = Object.entries(events).map(([name, event]) =>
    codec.encode({
      headers: {
        ":date": { type: "timestamp", value: new Date() },
        ":event-type": { type: "string", value: name },
        ":message-type": { type: "string", value: "event" },
      },
      body: Buffer.from(JSON.stringify(event)),
    }),
  );
  return Buffer.concat(encoded);
}

export async function checkBedrock() {
  const sdk = await installSdks();
  const server = createServer(async (request, response) => {
    const body = await text(request);
    if (request.headers.authorization !== (await authorization(sdk, request, body))) {
      response.writeHead(403).end('{"message":"The signature does not match."}');
    } else if (body.length > WINDOW_BYTES) {
      response.writeHead(400).end('{"message":"Input is too long for requested model."}');
    } else {
      response.writeHead(200, { "content-type": "application/vnd.amazon.eventstream" });
      response.end(frames(sdk, body.includes("toolResult") ? ANSWER : CALL));
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  const variables = {
    AWS_ENDPOINT_URL: `http://127.0.0.1:${port}`,
    AWS_REGION: REGION,
    AWS_ACCESS_KEY_ID: CREDENTIALS.accessKeyId,
    AWS_SECRET_ACCESS_KEY: CREDENTIALS.secretAccessKey,
    AWS_SESSION_TOKEN: CREDENTIALS.sessionToken,
  };
  const ids = [
    "eu.anthropic.claude-next-v1:0",
    `arn:aws:bedrock:${REGION}:1:inference-profile/a.b`,
  ];
  try {
    await runLiveTests(
      ids.map((id) => [`amazon-bedrock:${id}`, variables, "bedrock-converse-stream"]),
    );
  } finally {
    server.close();
  }
}
