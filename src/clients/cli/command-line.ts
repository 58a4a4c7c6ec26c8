import type { CommandUnknownOpts } from "@commander-js/extra-typings";

export function isNamed(command: CommandUnknownOpts, word = ""): boolean {
  return command.name() === word || command.aliases().includes(word);
}

/** The index of the first word from `start` on that is no part of a flag that most commands share. */
export function sharedFlagsEnd(args: string[], start: number): number {
  const word = args[start] ?? "";
  if (word === "--host") return sharedFlagsEnd(args, start + 2);
  return /^--(json|all-hosts|host=.*)$/.test(word) ? sharedFlagsEnd(args, start + 1) : start;
}

/**
 * The words that name a command, and all the others. A shared flag belongs to the last of those words wherever it
 * stands, so `rig outbox --host b cancel ID` does not cancel on this host.
 */
export function splitCommand(parent: CommandUnknownOpts, args: string[]): { path: string[]; rest: string[] } {
  const at = sharedFlagsEnd(args, 0);
  const word = args[at] ?? "";
  const command = parent.commands.find((each) => isNamed(each, word));
  if (!command) return { path: [], rest: args };
  const { path, rest } = splitCommand(command, args.toSpliced(at, 1));
  return { path: [word, ...path], rest };
}
