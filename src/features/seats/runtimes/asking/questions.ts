import { choice } from "../../../alerts/definition.js";
import { TYPE_ANSWER } from "../prompt.js";
import type { Decision, Question } from "./protocol.js";

export const ALLOW = choice("allow", "Allow");
export const ALWAYS = choice("always", "Allow for this conversation");
/** Its text is optional. */
export const DENY = choice("deny", "Deny");

export interface ToolUse {
  tool: string;
  /** The whole command, or else the tool's input. */
  what: string;
  folder: string;
  /** Stands for `what` in the summary, as a file's name does for its diff. */
  brief?: string | undefined;
  notes?: Array<string | null | undefined>;
}

export function permission({ tool, what, folder, brief = what, notes = [] }: ToolUse): Question {
  return {
    summary: `wants to use ${tool}: ${brief}`,
    detail: [`Tool: ${tool}`, `Folder: ${folder}`, ...notes.filter(Boolean), "", what].join("\n"),
    choices: [ALLOW, ALWAYS, DENY],
  };
}

export interface Option {
  label: string;
  description?: string | undefined;
}

/** Its options are the choices 1, 2 and so on. */
export function question(text: string, options: Option[], freeText: "none" | "plain" | "secret" = "plain"): Question {
  const listed = options.map(
    ({ label, description }, index) => `${index + 1}. ${label}${description ? `: ${description}` : ""}`,
  );
  const typed = { ...choice(TYPE_ANSWER, "Answer", true), ...(freeText === "secret" && { secret: true }) };
  return {
    summary: `asks: ${text}`,
    detail: [text, ...listed].join("\n"),
    choices: [
      ...options.map(({ label }, index) => choice(`${index + 1}`, label)),
      ...(freeText === "none" ? [] : [typed]),
    ],
  };
}

/** The answer to a `question`, in words. */
export function answerText({ choice, text = "" }: Decision, options: Option[]): string {
  return options[Number(choice) - 1]?.label ?? text;
}

export function plan(text: string, folder: string): Question {
  return {
    summary: `proposes a plan: ${text}`,
    detail: `Folder: ${folder}\n\n${text}`,
    choices: [choice(ALLOW.id, "Approve"), choice(DENY.id, "Keep planning")],
  };
}

/** What the model is told of a refusal. */
export function refusal({ text }: Decision): string {
  return text?.trim() ? `The user denied this, and said: ${text}` : "The user denied this.";
}
