// The camera or the screen, sent as one still a second.

import { send } from "../core/socket.js";
import { Store } from "../core/store.js";
import { complain } from "../ui/toasts.js";
import { openDevice, release } from "./devices.js";

/** @typedef {"camera" | "screen"} Source */

const FRAME_MS = 1000;
/** The longer side of a still. A screen needs more, for its text. */
const PIXELS = { camera: 960, screen: 1600 };

export const video = new Store(
  /** @type {{ source?: Source, stream?: MediaStream, timer?: number }} */ ({}),
);

/** @param {Source} source */
export async function toggleVideo(source) {
  if (video.value.source === source) return stopVideo();
  try {
    const stream = await openDevice(source, (devices) =>
      source === "camera" ? devices.getUserMedia({ video: true }) : devices.getDisplayMedia(),
    );
    stopVideo();
    const player = Object.assign(document.createElement("video"), {
      srcObject: stream,
      muted: true,
      playsInline: true,
    });
    stream.getTracks()[0]?.addEventListener("ended", stopVideo);
    video.set({ source, stream, timer: setInterval(() => sendFrame(player, source), FRAME_MS) });
    await player.play();
    if (stream.active) sendFrame(player, source);
  } catch (error) {
    complain(error);
  }
}

export function stopVideo() {
  if (!video.value.source) return;
  clearInterval(video.value.timer);
  release(video.value.stream);
  video.set({ source: undefined, stream: undefined, timer: undefined });
  send({ type: "video_end" });
}

/**
 * @param {HTMLVideoElement} player
 * @param {Source} source
 */
function sendFrame(player, source) {
  const { videoWidth, videoHeight } = player;
  if (!videoWidth) return;
  const scale = Math.min(1, PIXELS[source] / Math.max(videoWidth, videoHeight));
  const size = { width: videoWidth * scale, height: videoHeight * scale };
  const canvas = Object.assign(document.createElement("canvas"), size);
  canvas.getContext("2d")?.drawImage(player, 0, 0, canvas.width, canvas.height);
  const [, frame = ""] = canvas.toDataURL("image/jpeg", 0.7).split(",");
  send({ type: "video_frame", frame, mimeType: "image/jpeg", source });
}
