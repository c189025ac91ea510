// Shown on every page while the microphone, the camera or the screen is on.

import { useEffect, useRef } from "preact/hooks";
import { html } from "../core/html.js";
import { useStore } from "../core/store.js";
import { call, endCall, loudness, toggleMute } from "../media/call.js";
import { stopVideo, video } from "../media/video.js";
import { IconButton } from "../ui/icon.js";

const STATES = {
  connecting: "Connecting…",
  reconnecting: "Reconnecting…",
  live: "Listening",
  ended: "",
};

function Meter() {
  const meter = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(
    () =>
      loudness.subscribe(({ level }) => meter.current?.style.setProperty("--level", String(level))),
    [],
  );
  return html`
    <span class="meter" ref=${meter} aria-hidden="true">
      <i />
      <i />
      <i />
      <i />
      <i />
    </span>
  `;
}

export function CallBar() {
  const { state, isMuted, isSpeaking } = useStore(call);
  const { source, stream } = useStore(video);
  if (state === "ended" && !source) return null;
  const doing = isSpeaking ? "Speaking" : state === "live" && isMuted ? "Muted" : STATES[state];
  return html`
    <section class="call-bar" aria-label="Call">
      ${
        state !== "ended" &&
        html`
          <div class="pill ${isSpeaking ? "is-speaking" : ""}">
            <${Meter} />
            <span role="status">${doing}</span>
            <${IconButton}
              icon=${isMuted ? "muted" : "microphone"}
              label="Mute"
              aria-pressed=${isMuted}
              onClick=${toggleMute}
            />
            <button class="danger" onClick=${endCall}>End call</button>
          </div>
        `
      }
      ${
        source &&
        html`
          <div class="pill">
            <video
              autoplay
              muted
              playsinline
              srcObject=${stream}
              aria-label="What the agent sees"
            />
            <span>${source === "camera" ? "Camera on" : "Sharing the screen"}</span>
            <${IconButton} icon="close" label="Stop sharing" onClick=${stopVideo} />
          </div>
        `
      }
    </section>
  `;
}
