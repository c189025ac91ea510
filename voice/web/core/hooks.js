// Reading from the server, and acting on it.

import { useEffect, useMemo, useState } from "preact/hooks";
import { api, messageOf, UNREACHABLE } from "./api.js";
import { on } from "./socket.js";

/** Longer than a double click, which systems take to be up to half a second. */
const CLICK_PAUSE_MS = 600;
const WATCH_MS = 4000;

/**
 * @template T
 * @typedef {{ data?: T, error?: string, isAbsent?: boolean }} Loaded Neither is set while it loads.
 */

/**
 * What the server has at a path, read again when it announces a change and when the user comes
 * back to the window. One request is out at a time.
 * @template T
 * @param {string} path
 * @param {"files_changed" | "chats_changed" | "runs_changed" | "telegram_changed"} [change]
 * @param {boolean} [isWatched] Reads it every few seconds too, since other programs change it.
 * @returns {Loaded<T>}
 */
export function useLoaded(path, change = "files_changed", isWatched = false) {
  const [loaded, setLoaded] = useState(/** @type {Loaded<T>} */ ({}));
  useEffect(() => {
    const state = { isLoading: false, isStale: false, isGone: false };
    async function load() {
      state.isStale = state.isLoading;
      if (state.isLoading) return;
      state.isLoading = true;
      /** @type {Loaded<T>} */
      const result = await api("GET", path).then(
        (data) => ({ data: /** @type {T} */ (data), error: undefined, isAbsent: false }),
        // What is gone is no longer shown.
        (error) => ({
          error: messageOf(error),
          ...(error.status === 404 && { data: undefined, isAbsent: true }),
        }),
      );
      state.isLoading = false;
      if (state.isGone) return;
      setLoaded((old) => ({ ...old, ...result }));
      if (state.isStale) load();
    }
    load();
    const stopListening = on(change, load);
    const loadIfSeen = () => document.hidden || load();
    const timer = isWatched ? setInterval(loadIfSeen, WATCH_MS) : undefined;
    addEventListener("focus", load);
    return () => {
      state.isGone = true;
      stopListening();
      clearInterval(timer);
      removeEventListener("focus", load);
    };
  }, [path, change, isWatched]);
  return loaded;
}

/** Runs something that takes time and may fail, and says how that stands. */
export function useAction() {
  const [state, setState] = useState({ isBusy: false, error: "" });
  useEffect(
    () =>
      on("connected", () =>
        setState((it) => (it.error === UNREACHABLE ? { ...it, error: "" } : it)),
      ),
    [],
  );
  /** @param {() => unknown} action */
  async function run(action) {
    if (state.isBusy) return;
    setState({ isBusy: true, error: "" });
    try {
      await action();
      setState({ isBusy: false, error: "" });
    } catch (error) {
      setState({ isBusy: false, error: messageOf(error) });
    }
  }
  return { ...state, run };
}

/**
 * The class for a button that may have just come under the pointer, where the second half of a
 * double click would press it unread. It takes no click for a moment after it appears, and after
 * each change of `cue`. The keyboard is not held up.
 * @param {unknown} [cue]
 */
export function useClickPause(cue) {
  const pause = useMemo(() => ({}), [cue]);
  const [ended, setEnded] = useState({});
  useEffect(() => {
    const timer = setTimeout(() => setEnded(pause), CLICK_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [pause]);
  return ended === pause ? "" : "is-paused";
}
