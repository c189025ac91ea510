import { openDevice, release } from "./devices.js";

/**
 * @param {number} rate Samples a second.
 * @param {(samples: Int16Array) => void} onPiece
 * @param {() => void} onUnplugged
 * @returns {Promise<() => void>} Turns it off.
 */
export async function openMicrophone(rate, onPiece, onUnplugged) {
  const audio = { channelCount: 1, echoCancellation: true, noiseSuppression: true };
  const stream = await openDevice("microphone", (devices) => devices.getUserMedia({ audio }));
  // Not every browser joins a microphone to a context of another rate, so the worklet converts.
  const context = new AudioContext();
  const close = () => {
    release(stream);
    context.close();
  };
  try {
    await context.audioWorklet.addModule("/media/capture.worklet.js");
    const capture = new AudioWorkletNode(context, "capture", {
      channelCount: 1,
      channelCountMode: "explicit",
      processorOptions: { rate },
    });
    capture.port.onmessage = ({ data }) => onPiece(data);
    context.createMediaStreamSource(stream).connect(capture).connect(context.destination);
  } catch (error) {
    close();
    throw error;
  }
  stream.getTracks()[0]?.addEventListener("ended", onUnplugged);
  return close;
}
