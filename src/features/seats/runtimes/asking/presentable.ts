import { LIMITS } from "../../../../api/limits.js";
import { MASK, Masker, secretsIn } from "../../../../base/masker.js";
import { visible } from "../../../../base/visible.js";
import type { Question } from "./protocol.js";

const SUMMARY_LENGTH = 200;
const LABEL_LENGTH = 80;
/** A character takes up to three bytes. */
const DETAIL_LENGTH = Math.floor(LIMITS.bodyBytes / 3);

/** What comes before a secret that is written out: `API_KEY=`, `--password `, `Bearer ` or a URL's user. */
const BEFORE_SECRET =
  /(?:key|token|secret|password|passwd)s?["']?(?:=|: ?)["']?|--(?:[a-z]{1,20}-)?(?:key|token|secret|password) ["']?|\b(?:Bearer|Basic) |:\/\/[\w.%-]{0,64}:(?=[\w.%+=~-]{8,256}@)/;
/** It has a digit and nothing that a shell acts on, so a mask cannot hide a second command or an ordinary word. */
const WRITTEN_SECRET = /(?=[\w.%+=/~-]{0,256}\d)\w[\w.%+=/~-]{7,}/;
const INLINE_SECRET = new RegExp(`(${BEFORE_SECRET.source})${WRITTEN_SECRET.source}`, "gi");

function shortened(text: string, length: number, mark: string): string {
  return text.length > length ? text.slice(0, length).toWellFormed() + mark : text;
}

/** `question` as it may be stored and sent to other hosts: with no secret, no control character, and within bounds. */
export function presentable(question: Question, env: NodeJS.ProcessEnv): Question {
  const masker = new Masker(secretsIn(env));
  const safe = (text: string): string => visible(masker.text(text).replace(INLINE_SECRET, `$1${MASK}`));
  const line = (text: string, length: number): string => shortened(safe(text).replace(/\s+/g, " ").trim(), length, "…");
  return {
    ...question,
    summary: line(question.summary, SUMMARY_LENGTH),
    detail: shortened(safe(question.detail), DETAIL_LENGTH, "\n… It is too long to show whole. Read it in the pane."),
    choices: question.choices.map((choice) => ({ ...choice, label: line(choice.label, LABEL_LENGTH) })),
  };
}
