import { nestsDeeperThan, parseJson } from "../base/json.js";
import { LIMITS } from "./limits.js";

/** The title of a resident worker's pane while its program is on an item. */
export const WORKING_TITLE = "working";

/** What a worker gets as `input`: the body's value if the body is JSON within the nesting limit, and else the text. */
export function inputOf<Input = unknown>(body: string): Input {
  return parseJson(inputJson(body));
}

/** The same as one line of JSON, in which numbers stay as they were written. */
export function inputJson(body: string): string {
  if (nestsDeeperThan(body, LIMITS.dataNesting) || !isJson(body)) return JSON.stringify(body);
  // JSON has raw line breaks only between its tokens.
  return body.replace(/[\r\n]/g, "");
}

export function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
