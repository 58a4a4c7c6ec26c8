import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { cliReference, commandsBelow } from "../../scripts/cli-reference.js";
import { packagePath } from "../../src/base/programs.js";
import { examplesOf, fullName, summary, topicOf } from "../../src/clients/cli/help.js";
import { buildProgram } from "../../src/clients/cli/program.js";

const program = await buildProgram();
const commands = commandsBelow(program);
const names = (found) => found.map(fullName);

test("docs/cli.md is current; `npm run docs` writes it", () => {
  expect(readFileSync(packagePath("docs", "cli.md"), "utf8")).toBe(cliReference(program));
});

test("every first word is under a topic", () => {
  expect(names(commands.filter((command) => command.parent === program && !topicOf(command)))).toEqual([]);
});

test("every description is a sentence that begins with a short line for lists", () => {
  const fits = (text) => /^[A-Z].*[^.]$/.test(text) && summary(text).length <= 66;
  expect(names(commands.filter((command) => !fits(command.description())))).toEqual([]);
});

test("every verb has an example of itself, and says what each argument and flag is", () => {
  const verbs = commands.filter((command) => command.commands.length === 0);
  expect(names(verbs.filter((verb) => !examplesOf(verb).some((line) => line.includes(fullName(verb)))))).toEqual([]);
  const inputs = (command) => [...command.registeredArguments, ...command.createHelp().visibleOptions(command)];
  expect(names(commands.filter((command) => inputs(command).some(({ description }) => !description)))).toEqual([]);
});
