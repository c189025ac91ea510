// What a call needs of a speech service, whichever it is.

export interface Setup {
  apiKey: string;
  model: string;
  voice: string;
  instructions: string;
  /** From `resumable` on an earlier link. */
  handle?: string;
}

export interface Ending {
  /** `key` and `refused` are not cured by trying again. `moved` is a close that was announced. */
  cause: "key" | "refused" | "lost" | "moved";
  detail: string;
}

export interface Listener {
  ready(): void;
  /** Base64 of 16-bit mono at 24 kHz. */
  audio(data: string): void;
  /** The user has cut in. */
  interrupted(): void;
  /** All of one utterance so far. */
  words(utterance: string, role: "user" | "assistant", text: string, isFinal: boolean): void;
  /** `query` is whatever the model gave. */
  task(id: string, query: unknown): void;
  problem(text: string): void;
  resumable(handle: string): void;
  /** The last that is heard of a link, unless it is closed from our side. */
  ended(ending: Ending): void;
}

/** One connection. */
export interface Link {
  /** Base64 of 16-bit mono at the service's input rate. */
  hear(audio: string): void;
  /** Base64 of a JPEG, or nothing when the sharing ends. */
  see(frame: string | undefined): void;
  /** Answers a task of this link. False if the service no longer waits for it. */
  answer(id: string, result: string): boolean;
  /** Tells the model something, which it speaks about. */
  tell(text: string): void;
  close(): void;
}
