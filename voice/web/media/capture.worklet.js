// Runs on the audio thread: turns the microphone's samples into pieces of 16-bit PCM.

const PIECES_A_SECOND = 25;

/** @type {{ AudioWorkletProcessor: new () => { port: MessagePort }, registerProcessor: (name: string, processor: unknown) => void, sampleRate: number }} */
const { AudioWorkletProcessor, registerProcessor, sampleRate } = Object(globalThis);

class Capture extends AudioWorkletProcessor {
  #piece;
  #filled = 0;
  /** How many of the device's samples make one of ours. Ours is their mean. */
  #step;
  #sum = 0;
  #weight = 0;

  /** @param {{ processorOptions: { rate: number } }} options */
  constructor({ processorOptions: { rate } }) {
    super();
    this.#step = sampleRate / rate;
    this.#piece = new Int16Array(rate / PIECES_A_SECOND);
  }

  /** @param {Float32Array[][]} inputs */
  process(inputs) {
    for (const sample of inputs[0]?.[0] ?? []) {
      let left = 1;
      while (this.#weight + left >= this.#step) {
        const part = this.#step - this.#weight;
        this.#put((this.#sum + sample * part) / this.#step);
        left -= part;
        this.#sum = 0;
        this.#weight = 0;
      }
      this.#sum += sample * left;
      this.#weight += left;
    }
    return true;
  }

  /** @param {number} sample */
  #put(sample) {
    this.#piece[this.#filled++] = Math.max(-1, Math.min(1, sample)) * 0x7fff;
    if (this.#filled < this.#piece.length) return;
    this.port.postMessage(this.#piece);
    this.#filled = 0;
  }
}

registerProcessor("capture", Capture);
