const RATE = 24_000;
/** A little room before the first piece, so that the next arrives in time. */
const LEAD_SECONDS = 0.08;

/** Plays pieces of 16-bit PCM one after another. */
export class Speaker {
  #context = new AudioContext({ sampleRate: RATE });
  /** @type {Set<AudioBufferSourceNode>} */
  #queued = new Set();
  #endsAt = 0;
  #onChange;

  /** @param {(isSpeaking: boolean) => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
  }

  /** @param {string} base64 */
  play(base64) {
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    const samples = new Int16Array(bytes.buffer, 0, bytes.length >> 1);
    if (samples.length === 0) return;
    const buffer = new AudioBuffer({ length: samples.length, sampleRate: RATE });
    buffer.copyToChannel(
      Float32Array.from(samples, (sample) => sample / 0x8000),
      0,
    );

    const source = new AudioBufferSourceNode(this.#context, { buffer });
    const now = this.#context.currentTime;
    const startsAt = this.#endsAt > now ? this.#endsAt : now + LEAD_SECONDS;
    source.connect(this.#context.destination);
    source.start(startsAt);
    source.onended = () => {
      this.#queued.delete(source);
      if (this.#queued.size === 0) this.#onChange(false);
    };
    this.#endsAt = startsAt + buffer.duration;
    if (this.#queued.add(source).size === 1) this.#onChange(true);
  }

  hush() {
    for (const source of this.#queued) source.stop();
    this.#queued.clear();
    this.#endsAt = 0;
    this.#onChange(false);
  }

  close() {
    this.hush();
    this.#context.close();
  }
}
