import { readFileSync, watch } from "node:fs";

/**
 * The time of day, in milliseconds since 1970. Every time that the node stores or compares with a stored one comes
 * from its one clock. It can step either way, so measure a short duration with `performance.now()` instead.
 */
export interface Clock {
  now(): number;
}

export const systemClock: Clock = { now: () => Date.now() };

/** The system's time plus the milliseconds written in `file`, so that a test can move the clock of a running node. */
export function offsetClock(file: string): Clock {
  let offsetMs = 0;
  const read = (): void => {
    // The file is empty for a moment while it is rewritten.
    const text = readFileSync(file, "utf8");
    if (text !== "") offsetMs = Number(text);
  };
  watch(file, { persistent: false }, (event) => event === "change" && read());
  read();
  return { now: () => Date.now() + offsetMs };
}
