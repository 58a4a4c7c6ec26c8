import { stepFailure } from "../../../api/runs.js";
import { field } from "../../../base/json.js";
import type { Schema } from "../../../platform/files/schema.js";
import { asText } from "../../../platform/templates/pieces.js";
import type { CallAction } from "../action.js";
import { checkInput, INPUT } from "./input.js";

function limit(description: string): Schema {
  return { type: ["integer", "string"], description, minimum: 0, pattern: "^\\d+$|\\{\\{" };
}

function count(key: string, value: unknown): number {
  if (value === undefined) return Number.POSITIVE_INFINITY;
  if (/^\d+$/.test(asText(value))) return Number(value);
  throw stepFailure(`\`${key}\` is not a whole number.`, "Give it one.", { final: true });
}

/** `text` up to the end of its `most`th match, or all of it if there are no more than that. */
function keep(text: string, unit: RegExp, most: number): string {
  if (most >= text.length) return text;
  let end = 0;
  let seen = 0;
  for (const match of text.matchAll(unit)) {
    if (seen++ === most) return text.slice(0, end);
    end = match.index + match[0].length;
  }
  return text;
}

/** At most `most` code points, and fewer where that would part a letter from its accent, or cut an emoji. */
function keepCharacters(text: string, most: number): string {
  const { length } = keep(text, /./gsu, most);
  if (length === text.length) return text;
  return text.slice(0, new Intl.Segmenter().segment(text.slice(0, length + 2)).containing(length)?.index);
}

export const truncateText: CallAction = {
  config: {
    properties: {
      max_words: limit("How many words to keep."),
      max_chars: limit("How many characters to keep."),
      input: INPUT,
    },
  },
  takesInput: true,
  repeatable: true,
  light: true,

  check(step) {
    checkInput(step);
    if ("max_words" in step.config || "max_chars" in step.config) return;
    step.error([], "The step has no limit.", "Give it `max_words` or `max_chars`.");
  },

  run({ config, input }) {
    const text = asText(field(input, "exit_code") === undefined ? input : (field(input, "stdout") ?? input));
    return keepCharacters(
      keep(text, /\S+/g, count("max_words", config.max_words)),
      count("max_chars", config.max_chars),
    );
  },
};
