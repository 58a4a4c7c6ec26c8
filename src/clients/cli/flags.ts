// A verb's fields as a command's arguments and flags.
import { Argument, type Command, InvalidArgumentError, Option } from "@commander-js/extra-typings";
import { RigError } from "../../api/errors.js";
import { type Field, takesJson } from "../../api/fields.js";
import type { Verb } from "../../api/verb.js";
import { commandSyntax } from "../../api/verb-names.js";
import type { JsonObject } from "../../base/json.js";
import { fullName } from "./help.js";
import { jsonFrom, textFrom } from "./input.js";
import { commaList, repeated, wholeNumber } from "./verb.js";

function seconds(text: string): number {
  if (/^\d*\.?\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a number of seconds.");
}

function helpOf({ help, content }: Field): string {
  return content ? `${help}; - reads it from stdin` : help;
}

function optionFor(syntax: string, name: string, field: Field): Option {
  const option = new Option(syntax, helpOf(field));
  if (field.type === "integer") option.argParser(wholeNumber);
  if (field.type === "number") option.argParser(seconds);
  if (field.type === "array") option.argParser<string[]>(field.keepsCommas ? repeated : commaList);
  if (field.default !== undefined) option.default(field.default);
  if (name === "allHosts") option.conflicts("host");
  return option.makeOptionMandatory(field.required === true && !field.content?.fileFlag);
}

/** Adds one field, and returns how to read it once the command line is parsed. */
function addField(command: Command, syntax: string, name: string, field: Field): () => Promise<unknown> {
  const position = command.registeredArguments.length;
  const option = syntax.startsWith("-") ? optionFor(syntax, name, field) : undefined;
  if (option) command.addOption(option);
  else command.addArgument(new Argument(syntax, helpOf(field)));
  const { what, fileFlag, limitBytes } = field.content ?? {};
  // A message may well begin with a dash.
  if (what && !option) command.allowUnknownOption();
  const file = fileFlag && new Option(`${fileFlag} <path>`, `read the ${option ? what : "text"} from a file`);
  if (file) command.addOption(file);

  const flagValue = (each: Option): unknown => command.getOptionValue(each.attributeName());
  const asText = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);
  return async () => {
    const written = option ? flagValue(option) : command.args[position];
    // `--wait` with no number waits without end.
    if (!what) return written === true && field.type === "number" ? Number.POSITIVE_INFINITY : written;
    const text = await textFrom(asText(written), file ? asText(flagValue(file)) : undefined, what, limitBytes);
    return text !== undefined && takesJson(field) ? jsonFrom(option?.long ?? syntax, what, text) : text;
  };
}

/** Returns a function that gives the verb's input, with files and stdin read. */
export function addFields(command: Command, verb: Verb): () => Promise<JsonObject> {
  const readers = Object.entries(verb.input).flatMap(([name, field]) => {
    const syntax = commandSyntax(verb, name, field);
    return syntax ? { name, read: addField(command, syntax, name, field) } : [];
  });
  return async () => {
    const given: JsonObject = {};
    for (const { name, read } of readers) given[name] = await read();
    return given;
  };
}

/** Names what is missing as it is typed. Commander checks only a flag that has no other way in. */
export function checkComplete(command: Command, verb: Verb, given: JsonObject): void {
  for (const [name, field] of Object.entries(verb.input)) {
    if (!field.required || given[name] !== undefined) continue;
    const ways = [
      commandSyntax(verb, name, field)
        ?.replace(/ <.*/, "")
        .replace(/^\[(.*)\]$/, "the $1"),
      field.content?.fileFlag,
    ];
    const message = `This needs ${ways.filter(Boolean).join(" or ")}.`;
    throw new RigError("invalid_argument", message, `See \`${fullName(command)} --help\`.`);
  }
}
