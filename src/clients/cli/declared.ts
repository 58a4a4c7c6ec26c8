// Commands that are derived from the declarations in api/verbs.
import type { Command, CommandUnknownOpts, OptionValues } from "@commander-js/extra-typings";
import { isListing } from "../../api/client/pages.js";
import { type Fields, isOmitted } from "../../api/fields.js";
import type { Printer } from "../../api/printer.js";
import { type CommandSpec, type Given, type Verb, type VerbTree, verbsIn } from "../../api/verb.js";
import { commandWords } from "../../api/verb-names.js";
import type { JsonObject } from "../../base/json.js";
import { noteMissingHost } from "./across-hosts.js";
import { isNamed } from "./command-line.js";
import { addFields, checkComplete } from "./flags.js";
import {
  age,
  duration,
  fields,
  note,
  paint,
  paintState,
  plural,
  print,
  printJson,
  table,
  withProgress,
} from "./output.js";
import { verb as addCommand, rig } from "./verb.js";

const PRINTER: Printer = { age, duration, fields, paint, paintState, plural, table };

/** One use of a command. */
export interface Invocation<Values, Result> {
  /** What was typed, by the names of the verb's inputs. */
  given: Partial<Values>;
  /** Runs the verb with what was typed and with `more`. */
  perform(more?: Partial<Values>): Promise<Result>;
  /** Prints a result as the declaration says. */
  show(result: Result): void;
}

interface Derived {
  /** Adds the flags that the verb does not declare. */
  addFlags?: (command: Command) => unknown;
  action(invocation: Invocation<JsonObject, unknown>, flags: OptionValues): Promise<void>;
}

const derived = new WeakMap<Verb, Derived>();
const unfinished = new WeakMap<CommandUnknownOpts, () => void>();

function show(spec: CommandSpec<JsonObject, unknown>, json: boolean, result: unknown, given: JsonObject): void {
  const failure = spec.failure?.(result, given);
  if (failure) throw failure;
  for (const remark of spec.notes?.(result, given) ?? []) note(remark);
  if (isListing(result) && result.more) note(`There are more than these ${result.entries.length}: raise --limit.`);
  const text = json || (spec.jsonInPipe && !process.stdout.isTTY) ? undefined : spec.text?.(result, PRINTER, given);
  if (text !== undefined) print(text);
  else printJson(spec.json ? spec.json(result) : isListing(result) ? result.entries : result);
}

function derive(command: Command<[], { json?: true }>, verb: Verb, spec: CommandSpec<JsonObject, unknown>): void {
  if (spec.alias) command.alias(spec.alias);
  const entry: Derived = { action: async ({ perform, show }) => show(await perform()) };
  derived.set(verb, entry);
  unfinished.set(command, () => {
    const read = addFields(command, verb);
    entry.addFlags?.(command);
    command.action(async () => {
      const [given, flags] = [await read(), command.opts()];
      const perform = (more?: JsonObject): Promise<unknown> => {
        const whole = { ...given, ...more };
        checkComplete(command, verb, whole);
        const work = verb.perform(rig, whole, { onMissingHost: noteMissingHost });
        return spec.progress ? withProgress(spec.progress, work) : work;
      };
      await entry.action({ given, perform, show: (result) => show(spec, flags.json === true, result, given) }, flags);
    });
  });
}

/**
 * Gives the commands on `path` their flags and actions, or without a path all of them. Until then a derived command
 * has only what a list shows of it, since building every flag takes longer than most calls do.
 */
export function finishCommands(command: CommandUnknownOpts, path?: string[]): void {
  unfinished.get(command)?.();
  unfinished.delete(command);
  for (const each of command.commands) {
    if (!path || isNamed(each, path[0])) finishCommands(each, path?.slice(1));
  }
}

/** Adds the command of each verb that has `examples`, and the groups that they are in. */
export function addCommands(program: Command, verbs: VerbTree): void {
  // A command such as `rig inbox` must be there before those below it.
  const all = verbsIn(verbs).map((declared) => ({ words: commandWords(declared) ?? [], ...declared }));
  for (const { words, verb, groupSummary = "" } of all.sort((a, b) => a.words.length - b.words.length)) {
    const [first = "", second] = words;
    if (isOmitted(verb.command) || !verb.command.examples) continue;
    const group = () =>
      program.commands.find((each) => each.name() === first) ?? program.command(first).description(groupSummary);
    const parent = second ? group().enablePositionalOptions() : program;
    derive(addCommand(parent, second ?? first, verb.summary, verb.command.examples), verb, verb.command);
  }
}

/** Gives a verb's command, which `addCommands` has added, more flags and an action of its own. */
export function onCommand<F extends Fields, Result, Flags extends OptionValues>(
  verb: Verb<F, readonly string[], Result>,
  addFlags: (command: Command) => Command<[], Flags>,
  action: (invocation: Invocation<Given<F>, Result>, flags: Flags & { json?: true }) => Promise<void>,
): void;
export function onCommand(
  verb: Verb,
  addFlags: (command: Command) => Command,
  action: (invocation: Invocation<JsonObject, unknown>, flags: OptionValues) => Promise<void>,
): void {
  const entry = derived.get(verb);
  if (!entry) throw new Error("the verb has no command yet");
  Object.assign(entry, { addFlags, action });
}

/** For an action that can do without an input that the verb requires. */
export function withoutMandatoryFlags(command: Command): Command {
  for (const option of command.options) option.makeOptionMandatory(false);
  return command;
}

export function noFlags(command: Command): Command {
  return command;
}
