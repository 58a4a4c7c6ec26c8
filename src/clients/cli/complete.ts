import type { CommandUnknownOpts, Option } from "@commander-js/extra-typings";
import { isNamed } from "./command-line.js";
import { summary } from "./help.js";

export type Candidate = [word: string, description: string];

/** What may stand in place of the last of `words`, which are those after `rig`. With none, the shell offers files. */
export function candidates(program: CommandUnknownOpts, words: string[]): Candidate[] {
  const typed = words.at(-1) ?? "";
  let command = program;
  let position = 0;
  let awaitsValue: Option | undefined;
  for (const word of words.slice(0, -1)) {
    // Bash hands over `--flag=value` as three words.
    if (word === "=") continue;
    if (word === "--") return [];
    const next = command.commands.find((each) => isNamed(each, word));
    if (awaitsValue) awaitsValue = undefined;
    else if (word.startsWith("-")) awaitsValue = command.options.find((each) => each.required && each.long === word);
    else if (next && position === 0) command = next;
    else position++;
  }

  const help = command.createHelp();
  const plain = (choices: readonly string[] = []): Candidate[] => choices.map((choice) => [choice, ""]);
  const offered = (): Candidate[] => {
    if (awaitsValue) return plain(awaitsValue.argChoices);
    if (typed.startsWith("-")) return help.visibleOptions(command).map((each) => [each.long ?? "", each.description]);
    const commands = position === 0 ? help.visibleCommands(command) : [];
    const names = commands.map((each): Candidate => [each.name(), each.description()]);
    return [...names, ...plain(command.registeredArguments[position]?.argChoices)];
  };
  return offered().flatMap(([word, text]): Candidate[] => (word.startsWith(typed) ? [[word, summary(text)]] : []));
}
