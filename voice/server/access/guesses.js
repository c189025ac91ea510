const WINDOW_MS = 15 * 60_000;
const MOST_FROM_ONE = 10;
/** Someone may have many addresses. */
const MOST_FROM_ALL = 100;

/** The recent wrong passwords. */
export class Guesses {
  /** @type {{ address: string, at: number }[]} */
  #wrong = [];

  /** @param {string} address */
  areSpent(address) {
    this.#wrong = this.#wrong.filter(({ at }) => Date.now() - at < WINDOW_MS);
    const own = this.#wrong.filter((guess) => guess.address === address);
    return own.length >= MOST_FROM_ONE || this.#wrong.length >= MOST_FROM_ALL;
  }

  /** @param {string} address */
  count(address) {
    this.#wrong.push({ address, at: Date.now() });
  }
}
