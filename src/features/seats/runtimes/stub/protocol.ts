import type { Signals } from "../signals.js";

// A stub reports in its pane's title, which outlasts the node, and is steered with control keys.

export const CONTROL_KEYS = {
  interrupt: { name: "C-c", byte: "\x03" },
  compact: { name: "C-k", byte: "\x0b" },
  dismissLimit: { name: "C-g", byte: "\x07" },
} as const;

export interface StubReport {
  busy: boolean;
  signals: Signals;
}

export function titleSequence({ busy, signals }: StubReport): string {
  return `\x1b]2;${busy ? "running" : "idle"} ${JSON.stringify(signals)}\x07`;
}

/** A stub that an earlier release started has no signals in its title. */
export function parseTitle(title: string): StubReport {
  const [, state, json] = /^(running|idle)(?: (\{.*\}))?$/.exec(title) ?? [];
  return { busy: state === "running", signals: json ? JSON.parse(json) : { progressAt: 0 } };
}
