import { useLayoutEffect, useState } from "preact/hooks";

/**
 * State that outlasts any one component.
 * @template {object} T
 */
export class Store {
  /** @type {Set<(value: T) => void>} */
  #listeners = new Set();

  /** @param {T} value */
  constructor(value) {
    this.value = value;
  }

  /** @param {Partial<T>} changes */
  set(changes) {
    this.value = { ...this.value, ...changes };
    for (const listener of [...this.#listeners]) listener(this.value);
  }

  /** @param {(value: T) => void} listener */
  subscribe(listener) {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }
}

/**
 * @template {object} T
 * @param {Store<T>} store
 */
export function useStore(store) {
  const [, setValue] = useState(store.value);
  useLayoutEffect(() => {
    setValue(store.value);
    return store.subscribe(setValue);
  }, [store]);
  return store.value;
}
