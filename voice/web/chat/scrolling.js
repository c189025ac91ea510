import { useLayoutEffect, useRef } from "preact/hooks";

const NEAR_END_PX = 24;

/**
 * Keeps a scroller at its end as its last child grows, unless the reader has scrolled up.
 * @param {string} occasion Each new one goes to the end again.
 */
export function useEndInView(occasion) {
  const ref = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => {
    const scroller = ref.current;
    if (!scroller?.lastElementChild) return;
    let follows = true;
    let lastTop = 0;
    const onScroll = () => {
      const { scrollHeight, scrollTop, clientHeight } = scroller;
      if (scrollHeight - scrollTop - clientHeight < NEAR_END_PX) follows = true;
      else if (scrollTop < lastTop) follows = false;
      lastTop = scrollTop;
    };
    // Opening an earlier row must not scroll it out of view.
    /** @param {MouseEvent} event */
    const onClick = ({ target }) => {
      if (target instanceof Element && target.closest(".tool, .thinking")) follows = false;
    };
    const observer = new ResizeObserver(
      () => follows && scroller.scrollTo(0, scroller.scrollHeight),
    );
    observer.observe(scroller);
    observer.observe(scroller.lastElementChild);
    const listening = new AbortController();
    scroller.addEventListener("scroll", onScroll, { signal: listening.signal });
    scroller.addEventListener("click", onClick, { signal: listening.signal });
    return () => {
      observer.disconnect();
      listening.abort();
    };
  }, [occasion]);
  return ref;
}
