import { parseUserJson } from "../../../api/data.js";
import type { Schema } from "../../../platform/files/schema.js";
import type { StepCheck } from "../action.js";

export const INPUT: Schema = { description: "What to work on. The default is the output of its one dependency." };

export function checkInput({ config, dependsOn, error }: StepCheck): void {
  if ("input" in config || dependsOn.length > 0) return;
  error(["input"], "The step has no input.", "Give it `input` in its `config`, or a step in `depends_on`.");
}

/** Models like to put a Markdown fence around their JSON, and a file may start with a byte order mark. */
export function parseFenced(text: string): unknown {
  return parseUserJson("output", /^\s*```\w*\n([\s\S]*)```\s*$/.exec(text)?.[1] ?? text.trimStart());
}
