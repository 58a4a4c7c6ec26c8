import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { examplesOf, fullName, TOPICS, topicOf } from "../src/clients/cli/help.js";

/** Every visible command below `parent`, in the order of the help. */
export function commandsBelow(parent: CommandUnknownOpts): CommandUnknownOpts[] {
  return parent
    .createHelp()
    .visibleCommands(parent)
    .flatMap((command) => [command, ...commandsBelow(command)]);
}

const fenced = (language: string, text: string): string => `\`\`\`${language}\n${text}\n\`\`\``;

function entry(command: CommandUnknownOpts): string {
  const help = command.createHelp();
  const options = help.visibleOptions(command).filter(({ long }) => long !== "--help" && long !== "--json");
  const rows = [
    ...help.visibleArguments(command).map((argument) => [argument.name(), help.argumentDescription(argument)]),
    ...options.map((option) => [option.flags, help.optionDescription(option)]),
  ].map(([term, text]) => `| \`${term}\` | ${text} |`);
  const aliases = command.aliases().map((alias) => ` Also \`${alias}\`.`);
  const examples = examplesOf(command);
  return [
    `${command.parent?.parent ? "####" : "###"} ${fullName(command)}`,
    `${command.description()}.${aliases.join("")}`,
    fenced("text", help.commandUsage(command).replace(/\n +/, "\n")),
    rows.length > 0 && ["| Takes | Meaning |", "| --- | --- |", ...rows].join("\n"),
    examples.length > 0 && fenced("sh", examples.join("\n")),
  ]
    .filter(Boolean)
    .join("\n\n");
}

/** The text of docs/cli.md. */
export function cliReference(program: CommandUnknownOpts): string {
  const first = program.createHelp().visibleCommands(program);
  const under = (topic: string) => first.filter((command) => topicOf(command) === topic);
  const links = (topic: string) => under(topic).map((command) => `[${command.name()}](#rig-${command.name()})`);
  return `${[
    "<!-- Generated from the commands by `npm run docs`. -->\n\n# Command reference",
    "Every command takes `--help`, and all but `rig mcp serve` take `--json`. [Conventions](conventions.md) has what else they share.\nIn the examples, `$ID` is the id of an item or a message, and `$RUN` that of a run.",
    [
      "| Topic | Commands |\n| --- | --- |",
      ...Object.keys(TOPICS).map((topic) => `| ${topic} | ${links(topic).join(", ")} |`),
    ].join("\n"),
    ...Object.keys(TOPICS).flatMap((topic) => [
      `## ${topic}`,
      ...under(topic).flatMap((command) => [command, ...commandsBelow(command)].map(entry)),
    ]),
  ].join("\n\n")}\n`;
}
