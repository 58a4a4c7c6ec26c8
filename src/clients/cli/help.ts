import { type CommandUnknownOpts, Help, type HelpConfiguration } from "@commander-js/extra-typings";
import { groupBy } from "../../base/collections.js";

/** The first words of all commands, as the top-level help and the reference arrange them. */
export const TOPICS: Record<string, string[]> = {
  "First steps": ["demo", "init", "specs", "doctor", "completion"],
  "Rigs and seats": [
    "up",
    "down",
    "restart",
    "move",
    "ps",
    "whoami",
    "attach",
    "interrupt",
    "adopt",
    "capture",
    "transcript",
    "validate",
    "spec",
  ],
  "Messages and work": [
    "send",
    "broadcast",
    "queue",
    "diff",
    "merge",
    "chatroom",
    "state",
    "inbox",
    "answer",
    "outbox",
  ],
  "Workflows and pipelines": ["run", "list", "get", "resume", "cancel", "schedule", "dry-run", "status", "mcp"],
  Watching: ["ui", "digest", "notify", "stats", "usage", "logs", "events"],
  Hosts: ["host", "daemon", "backup"],
};

function topicWith(word: string): string | undefined {
  for (const topic in TOPICS) if (TOPICS[topic]?.includes(word)) return topic;
  return undefined;
}

/** A first word that has no topic above is listed under that of `sibling`, a word of the same module. */
export function placeInHelp(word: string, sibling: string): void {
  if (!topicWith(word)) TOPICS[topicWith(sibling) ?? ""]?.push(word);
}

/** Flags that many commands have. They close each list, in this order. */
const COMMON_FLAGS = ["--host <id>", "--all-hosts", "--source <seat>", "--json", "-h, --help"];

const examples = new WeakMap<CommandUnknownOpts, string[]>();

export function examplesOf(command: CommandUnknownOpts): string[] {
  return examples.get(command) ?? [];
}

export function addExamples(command: CommandUnknownOpts, lines: string[]): void {
  examples.set(command, lines);
}

/** As it is typed: `rig queue create`. */
export function fullName(command: CommandUnknownOpts): string {
  return command.parent ? `${fullName(command.parent)} ${command.name()}` : command.name();
}

export function topicOf(command: CommandUnknownOpts): string | undefined {
  return command.parent?.parent ? undefined : topicWith(command.name());
}

/** What lists show of a description: the part before its semicolon. */
export function summary(description: string): string {
  return description.replace(/;.*/, "");
}

/** The one shape of every `--help`. */
export const HELP: HelpConfiguration = {
  // Nothing in the help is coloured, so no escape sequences need to be stripped.
  displayWidth: (text) => text.length,

  commandUsage(command) {
    const required = command.options.filter((option) => option.mandatory).map((option) => option.flags);
    const name = fullName(command);
    const own = [name, command.usage().replace(/\[options\]|\[command\]/g, ""), ...required, "[options]"].join(" ");
    // Only a verb has examples; a mere group of verbs is never typed alone.
    const forms = [
      examples.has(command) && own.replace(/ +/g, " "),
      command.commands.length > 0 && `${name} <command>`,
    ];
    return forms.filter(Boolean).join("\n       ");
  },

  visibleCommands(command) {
    const listed = Help.prototype.visibleCommands.call(this, command).filter((each) => each.name() !== "help");
    const words = Object.values(TOPICS).flat();
    return command.parent ? listed : listed.sort((a, b) => words.indexOf(a.name()) - words.indexOf(b.name()));
  },

  visibleOptions(command) {
    const options = Help.prototype.visibleOptions.call(this, command);
    return options.sort((a, b) => COMMON_FLAGS.indexOf(a.flags) - COMMON_FLAGS.indexOf(b.flags));
  },

  formatHelp(command, helper) {
    const section = (heading: string, rows: Array<[term: string, text: string]>, width: number): string[] =>
      rows.length === 0
        ? []
        : [[heading, ...rows.map(([term, text]) => helper.formatItem(term, width, text, helper))].join("\n")];
    const commands = helper.visibleCommands(command);
    const nameWidth = Math.max(0, ...commands.map((each) => each.name().length));
    const width = Math.max(
      nameWidth,
      helper.longestOptionTermLength(command, helper),
      helper.longestArgumentTermLength(command, helper),
    );
    const lines = examplesOf(command);
    return `${[
      `Usage: ${helper.commandUsage(command)}`,
      helper.boxWrap(`${command.description()}.`, helper.helpWidth ?? 80),
      ...[...groupBy(commands, topicOf)].flatMap(([topic, listed]) =>
        section(
          `${topic ?? "Commands"}:`,
          listed.map((each) => [each.name(), summary(each.description())]),
          nameWidth,
        ),
      ),
      ...section(
        "Arguments:",
        helper.visibleArguments(command).map((each) => [each.name(), helper.argumentDescription(each)]),
        width,
      ),
      ...section(
        "Options:",
        helper.visibleOptions(command).map((each) => [each.flags, helper.optionDescription(each)]),
        width,
      ),
      ...(lines.length > 0 ? [["Examples:", ...lines].join("\n  ")] : []),
      ...(commands.length > 0
        ? [`\`${fullName(command)} <command> --help\` shows a command's options and examples.`]
        : []),
    ].join("\n\n")}\n`;
  },
};
