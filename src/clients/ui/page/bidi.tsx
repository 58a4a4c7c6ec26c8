import type { ComponentChildren } from "preact";
import { codeOf } from "../../../base/visible.js";

/** The blocks of the scripts that run from right to left. Their digits reorder what is beside them too. */
const RIGHT_TO_LEFT_WORD = /([\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefe\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]+)/u;

/**
 * Code as a program reads it. A browser would swap the quotes, operators and words that lie between two right-to-left
 * words, so each such word is set apart, and the unseen characters that have a direction are shown by their code.
 */
export function inWrittenOrder(code: string): ComponentChildren {
  return code
    .replace(/\p{Bidi_Control}/gu, codeOf)
    .split(RIGHT_TO_LEFT_WORD)
    .map((part, index) => (index % 2 ? <bdi key={index}>{part}</bdi> : part));
}
