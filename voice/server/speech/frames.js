// The newest still of the camera or the screen, kept where `capture_photo` looks for it.

const PATHS = { camera: "memory/.latest-frame.jpg", screen: "memory/.latest-screen.jpg" };
const FRESH_MS = 5000;

export class Frames {
  /** @type {{ data: string, at: number } | undefined} */
  #latest;
  /** @type {Set<string>} */
  #written = new Set();
  #agent;

  /** @param {import("../agent/agent.js").Agent} agent */
  constructor(agent) {
    this.#agent = agent;
  }

  /** @param {import("@open-gitagent/gitagent").ClientVideoFrameMessage} message */
  async keep({ frame, source = "camera" }) {
    const path = PATHS[source];
    if (!this.#written.has(path)) await this.#agent.service.keepOutOfGit(path);
    this.#written.add(path);
    this.#agent.files.learning.write(path, Buffer.from(frame, "base64"));
    this.#latest = { data: frame, at: Date.now() };
  }

  /** @returns {import("@open-gitagent/gitagent").GCImage | undefined} */
  latest() {
    if (!this.#latest || Date.now() - this.#latest.at > FRESH_MS) return undefined;
    return { data: this.#latest.data, mimeType: "image/jpeg" };
  }

  async clear() {
    const folder = this.#agent.files.learning;
    this.#latest = undefined;
    for (const path of this.#written) if (folder.has(path)) folder.remove(path);
    this.#written.clear();
  }
}
