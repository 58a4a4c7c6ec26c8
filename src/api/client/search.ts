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

/** Those of `values` whose text has a line that matches. */
export function matches<T>(values: T[], textOf: (value: T) => string, pattern: RegExp): T[] {
  const search = (): T[] =>
    values.filter((value) =>
      textOf(value)
        .split("\n")
        .some((line) => pattern.test(line)),
    );
  try {
    // Only a script's timeout can interrupt a match that backtracks without end.
    return runInNewContext("search()", { search }, { timeout: SEARCH_MS });
  } catch {
    const message = `The search for ${pattern} was stopped after ${SEARCH_MS / 1000} s.`;
    throw new RigError("timeout", message, "Use a simpler pattern, with no repetition inside a repetition.");
  }
}

/** The lines of `text` that match, or the last `tail` of them. */
export function lastMatches(text: string, pattern: RegExp, tail: number): string {
  const found = matches(text.split("\n"), String, pattern);
  return found.slice(Math.max(0, found.length - tail)).join("\n");
}
