// The page's side of a voice call.

import { on, send } from "../core/socket.js";
import { Store } from "../core/store.js";
import { complain, toast } from "../ui/toasts.js";
import { openMicrophone } from "./microphone.js";
import { Speaker } from "./speaker.js";

export const call = new Store({
  state: /** @type {import("../../protocol.js").CallState} */ ("ended"),
  isMuted: false,
  isSpeaking: false,
});
/** Of the microphone, from 0 to 1. */
export const loudness = new Store({ level: 0 });

/** @type {{ speaker: Speaker, closeMicrophone?: () => void, mustRedial?: boolean } | undefined} */
let devices;

/** @param {import("../../protocol.js").Overview["voice"]} voice */
export async function startCall({ hasKey, keyName, inputRate }) {
  if (!hasKey) return toast(`Voice needs ${keyName}. Add it under Settings.`, true);
  /** @type {NonNullable<typeof devices>} */
  const mine = { speaker: new Speaker((isSpeaking) => call.set({ isSpeaking })) };
  devices = mine;
  call.set({ state: "connecting", isMuted: false });
  try {
    mine.closeMicrophone = await openMicrophone(inputRate, sendPiece, () => {
      toast("The microphone was disconnected, so the call has ended.", true);
      endCall();
    });
    if (devices !== mine) mine.closeMicrophone();
    else mine.mustRedial = !send({ type: "call_start" });
  } catch (error) {
    complain(error);
    if (devices === mine) closeDevices();
  }
}

export function endCall() {
  send({ type: "call_end" });
  closeDevices();
}

export const toggleMute = () => call.set({ isMuted: !call.value.isMuted });

function closeDevices() {
  devices?.closeMicrophone?.();
  devices?.speaker.close();
  devices = undefined;
  call.set({ state: "ended" });
}

/** @param {Int16Array} samples */
function sendPiece(samples) {
  // Silence, rather than nothing, lets the service see that the user has finished.
  if (call.value.isMuted) samples.fill(0);
  const peak = samples.reduce((most, sample) => Math.max(most, sample), 0);
  loudness.set({ level: Math.sqrt(peak / 0x7fff) });
  send({ type: "audio", audio: btoa(String.fromCharCode(...new Uint8Array(samples.buffer))) });
}

on("audio_delta", ({ audio }) => devices?.speaker.play(audio));
on("interrupt", () => devices?.speaker.hush());
on("call", ({ state }) => {
  // Until the microphone is open, this is about an earlier call.
  if (!devices?.closeMicrophone) return;
  if (state === "ended") closeDevices();
  else call.set({ state });
});
on("disconnected", () => {
  if (!devices?.closeMicrophone) return;
  devices.mustRedial = true;
  call.set({ state: "reconnecting" });
});
on("chat", () => {
  if (devices?.mustRedial) devices.mustRedial = !send({ type: "call_start" });
});
