import { messageOf } from "../core/api.js";

/**
 * Asks for a device, and rejects with the cause and the next step.
 * @param {"microphone" | "camera" | "screen"} device
 * @param {(devices: MediaDevices) => Promise<MediaStream>} ask
 */
export async function openDevice(device, ask) {
  if (!navigator.mediaDevices)
    throw new Error(
      `A browser gives the ${device} only to localhost and to HTTPS pages. Use one of those.`,
    );
  try {
    return await ask(navigator.mediaDevices);
  } catch (error) {
    /** @type {Record<string, string>} */
    const causes = {
      NotAllowedError: `Access to the ${device} was refused. Allow it in the browser's settings for this site, then try again.`,
      NotFoundError: `No ${device} was found. Connect one, then try again.`,
      NotReadableError: `The ${device} cannot be read. Close other programs that use it, then try again.`,
    };
    const cause = error instanceof Error ? causes[error.name] : undefined;
    throw new Error(cause ?? `The ${device} cannot be used: ${messageOf(error)}`);
  }
}

/** @param {MediaStream} [stream] */
export function release(stream) {
  for (const track of stream?.getTracks() ?? []) track.stop();
}
