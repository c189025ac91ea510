/** One conversation, which every contender runs in its own way. */
export interface Job {
  url: string;
  /** A scaffolded agent. */
  dir: string;
  instructions: string;
  prompt: string;
  maxTurns: number;
  tool: {
    name: string;
    description: string;
    schema: Record<string, unknown>;
    call(args: { item: string }): Promise<string>;
  };
  onDelta(text: string): void;
}
