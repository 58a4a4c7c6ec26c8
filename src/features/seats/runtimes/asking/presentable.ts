import { LIMITS } from "../../../../api/limits.js";
import { Masker, secretsIn } from "../../../../base/masker.js";
import { visible } from "../../../../base/visible.js";
import { maskWrittenSecrets } from "../../../../base/written-secrets.js";
import type { Question } from "./protocol.js";

const SUMMARY_LENGTH = 200;
const LABEL_LENGTH = 80;
/** A character takes up to three bytes. */
const DETAIL_LENGTH = Math.floor(LIMITS.bodyBytes / 3);

function shortened(text: string, length: number, mark: string): string {
  return text.length > length ? text.slice(0, length).toWellFormed() + mark : text;
}

/** `question` as it may be stored and sent to other hosts: with no secret, no control character, and within bounds. */
export function presentable(question: Question, env: NodeJS.ProcessEnv): Question {
  const masker = new Masker(secretsIn(env));
  const safe = (text: string): string => visible(maskWrittenSecrets(masker.text(text)));
  const line = (text: string, length: number): string => shortened(safe(text).replace(/\s+/g, " ").trim(), length, "…");
  return {
    ...question,
    summary: line(question.summary, SUMMARY_LENGTH),
    detail: shortened(safe(question.detail), DETAIL_LENGTH, "\n… It is too long to show whole. Read it in the pane."),
    choices: question.choices.map((choice) => ({ ...choice, label: line(choice.label, LABEL_LENGTH) })),
  };
}
