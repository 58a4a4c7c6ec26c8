import { type CommandUnknownOpts, InvalidArgumentError, Option } from "@commander-js/extra-typings";
import { Client } from "../core/client.js";
import { addExamples } from "./help.js";

/** The one client of this command. */
export const rig = new Client();

/** Adds a command with what all have in common: `--json`, and examples in its help. Lists cut `description` at a `;`. */
export function verb(parent: CommandUnknownOpts, name: string, description: string, examples: string[]) {
  const command = parent.command(name).description(description).option("--json", "print the result as JSON");
  addExamples(command, examples);
  return command;
}

export function hostOption(description = "run it on this linked host") {
  return new Option("--host <id>", description);
}

export function allHostsOption() {
  return new Option("--all-hosts", "this host and every linked one").conflicts("host");
}

export function sourceOption() {
  return new Option("--source <seat>", "who is acting, when outside a seat (default: human@host)");
}

export function wholeNumber(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number.");
}

export function repeated(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

/** For a flag that takes `a,b` and may be repeated. */
export function commaList(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(",").flatMap((part) => part.trim() || [])];
}
