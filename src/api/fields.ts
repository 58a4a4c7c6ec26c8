// The inputs of verbs. One field gives a command's flag, a tool's argument, a library option and a page's parameter.
import { JsonText, userJsonOf } from "./data.js";
import { RigError } from "./errors.js";
import { checkSize, LIMITS } from "./limits.js";

/** Says why a surface lacks a verb or a field. */
export interface Omitted {
  why: string;
}

export function no(why: string): Omitted {
  return { why };
}

export function isOmitted(value: unknown): value is Omitted {
  return typeof value === "object" && value !== null && "why" in value;
}

export interface ToolArgument {
  /** The default is the field's name in snake_case. */
  name?: string;
  /** The default is the field's. Every agent pays for each word, so use "" where the name says enough. */
  help?: string;
  default?: number | (() => string);
  max?: number;
}

export interface FieldSettings {
  /** How the command takes it: `--on <blocker>`, `-a, --all`, `<id>` or `[id]`. The default is its name in kebab-case. */
  cli?: string | Omitted;
  /** A string is its `help`. */
  tool?: string | ToolArgument | Omitted;
}

/** `Given` is what a library user passes, and `Value` what the verb's `run` gets. */
export interface Field<Given = unknown, Value = unknown> extends FieldSettings {
  type: "string" | "integer" | "number" | "boolean" | "array" | "object" | "json";
  help: string;
  required?: boolean;
  default?: unknown;
  /** For tools and types. The node is what refuses any other value. */
  choices?: readonly string[];
  /** Set on text that may be long. A command reads it from stdin for `-`, or from the file that `fileFlag` names. */
  content?: { what: string; limitBytes: number; fileFlag?: string | undefined };
  /** For a list whose entries may hold commas, which a command then takes only repeated. */
  keepsCommas?: boolean;
  /** The call option that it sets. */
  routes?: "host" | "source" | "target";
  /** Returns undefined for a value of the wrong type. */
  parse(given: unknown): Value | undefined;
  /** What `parse` takes, as an error message says it. */
  expected: string;
  /** Carries the type, and is never set. */
  given?: Given;
}

export type Fields = Record<string, Field>;

export function required<F extends Field>(field: F): F & { required: true } {
  return { ...field, required: true };
}

export function withDefault<Given, Value>(
  value: Value,
  field: Field<Given, Value>,
): Field<Given, Value> & { default: Value } {
  return { ...field, default: value };
}

export function text(help: string, settings?: FieldSettings): Field<string, string> {
  const parse = (given: unknown): string | undefined => (typeof given === "string" ? given : undefined);
  return { type: "string", help, parse, expected: "text", ...settings };
}

export function choice<const Choice extends string>(
  choices: readonly Choice[],
  help: string,
  settings?: FieldSettings,
): Field<Choice, string> {
  const { given: _anyText, ...field } = text(help, settings);
  return { choices, ...field };
}

export function flag(help: string, settings?: FieldSettings): Field<boolean, boolean> {
  const parse = (given: unknown): boolean | undefined => (typeof given === "boolean" ? given : undefined);
  return { type: "boolean", help, parse, expected: "true or false", ...settings };
}

/** A whole number from 0. The default `max` is that of a `uint32`. */
export function integer(
  help: string,
  { max = 2 ** 32 - 1, ...settings }: FieldSettings & { max?: number } = {},
): Field<number, number> {
  const parse = (given: unknown): number | undefined =>
    typeof given === "number" && given === Math.floor(given) && given >= 0 && given <= max ? given : undefined;
  const expected = max > 2 ** 32 ? "a whole number" : `a whole number from 0 to ${max}`;
  return { type: "integer", help, parse, expected, ...settings };
}

export function seconds(help: string, settings?: FieldSettings): Field<number, number> {
  const parse = (given: unknown): number | undefined => (typeof given === "number" && given >= 0 ? given : undefined);
  return { type: "number", help, parse, expected: "a number of seconds", ...settings };
}

/** A command takes it separated by commas, or repeated. */
export function list(
  help: string,
  settings?: FieldSettings & { choices?: readonly string[] },
): Field<readonly string[], string[]> {
  const parse = (given: unknown): string[] | undefined =>
    Array.isArray(given) && given.every((each) => typeof each === "string") ? given : undefined;
  return { type: "array", help, parse, expected: "a list of strings", ...settings };
}

type ContentSettings = FieldSettings & { fileFlag?: string; limitBytes?: number };

/** A message or a body, which errors call `what`. Anything but a string is stored as its JSON. */
export function content(
  what: string,
  help: string,
  { fileFlag, limitBytes = LIMITS.bodyBytes, ...settings }: ContentSettings = {},
): Field<unknown, string> {
  const parse = (given: unknown): string => {
    const body = typeof given === "string" ? given : userJsonOf(what, given);
    checkSize(what, body, limitBytes);
    return body;
  };
  return { type: "string", help, parse, expected: "text", content: { what, limitBytes, fileFlag }, ...settings };
}

/** Users' data. `run` gets it as JSON text, in which numbers have all their digits. */
export function json(
  what: string,
  help: string,
  { fileFlag, limitBytes = LIMITS.bodyBytes, ...settings }: ContentSettings & { type?: "object" } = {},
): Field<unknown, string> {
  const parse = (given: unknown): string => {
    const written = given instanceof JsonText ? given.text : userJsonOf(what, given);
    checkSize(what, written, limitBytes);
    return written;
  };
  return { type: "json", help, parse, expected: "JSON", content: { what, limitBytes, fileFlag }, ...settings };
}

export function takesJson({ type }: Field): boolean {
  return type === "json" || type === "object";
}

/** Checks what a surface was given. Only users' data can be null; elsewhere that means unset. */
export function checkField(name: string, field: Field, given: unknown): unknown {
  if (given === undefined || (given === null && field.type !== "json" && !(field.content && field.required))) {
    if (!field.required) return field.default;
    throw new RigError("invalid_argument", `The ${name} is missing.`, `Give ${field.expected} for it.`);
  }
  const value = field.parse(given);
  if (value !== undefined) return value;
  throw new RigError("invalid_argument", `The ${name} must be ${field.expected}.`, "Correct it, and try again.");
}

/** Runs the verb on a linked host. The tools' instructions describe it once for all of them. */
export function onHost(help = "run it on this linked host"): Field<string, string> {
  return { routes: "host", ...hostNamed(help) };
}

/** A host that the request names, while the verb itself runs here. */
export function hostNamed(help: string): Field<string, string> {
  return text(help, { cli: "--host <id>", tool: "" });
}

export const host = onHost();

/** Pass it to `fromHosts`. */
export const allHosts = flag("this host and every linked one", { tool: "" });

export const source: Field<string, string> = {
  routes: "source",
  ...text("who is acting, when outside a seat (default: human@host)", {
    cli: "--source <seat>",
    tool: no("A tool acts as its own seat."),
  }),
};

/** Runs the verb where this seat is. `run` gets the name without its host. */
export const seat = required<Field<string, string>>({
  routes: "target",
  ...text("pod-member@rig, or pod-member@rig@host", { tool: "" }),
});

export function limit(help = "how many", tool?: FieldSettings["tool"]): Field<number, number> {
  return integer(help, { max: Number.POSITIVE_INFINITY, tool: tool ?? "" });
}

export const directory = text("the folder that paths start from (default: the process's)", {
  cli: no("A command uses its own folder."),
  tool: no("A tool uses its seat's folder."),
});

/** A run keeps the values that it was started with, unless this says otherwise. */
export const updateEnv = list("take these variables or secrets anew from this shell, .env and secrets.yaml; or: all", {
  cli: "--update-env <names>",
});
