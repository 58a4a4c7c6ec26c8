import { runInNewContext } from "node:vm";
import { messageOf, RigError } from "../errors.js";

const SEARCH_MS = 3000;

export function patternOf(pattern: string): RegExp {
  try {
    return new RegExp(pattern);
  } catch (error) {
    const hint = "To match one of ( ) [ ] { } * + ? . | ^ $ \\ as it is, put a backslash before it.";
    throw new RigError("invalid_argument", `${messageOf(error)}.`, hint);
  }
}

/** The lines of `text` that match, or the last `tail` of them. */
export function lastMatches(text: string, pattern: RegExp, tail = Number.POSITIVE_INFINITY): string {
  const search = (): string => {
    const found = text.split("\n").filter((line) => pattern.test(line));
    return found.slice(Math.max(0, found.length - tail)).join("\n");
  };
  try {
    // Only a script's timeout can interrupt a match that backtracks without end.
    return runInNewContext("search()", { search }, { timeout: SEARCH_MS });
  } catch {
    const message = `The search for ${pattern} was stopped after ${SEARCH_MS / 1000} s.`;
    throw new RigError("timeout", message, "Use a simpler pattern, with no repetition inside a repetition.");
  }
}
