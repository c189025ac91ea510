// The engine's requests to an interactive terminal. `src/cli/console.rs` is the other side.

export type FooterPart = { part: "preview" | "busy" | "status"; text: string };

export type EditorPart =
  | { part: "editor"; history: string[] }
  | { part: "words"; words: string[]; dir: string }
  | { part: "noEditor" };

export type ConsoleRequest =
  | { kind: "show"; view: FooterPart | EditorPart }
  | { kind: "question"; prompt: string; isLive: boolean };
