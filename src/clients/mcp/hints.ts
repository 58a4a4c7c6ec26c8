// The node words its hints for a person at a terminal. An agent has tools instead.
import { commandSyntax, commandWords } from "../../api/verb-names.js";
import { TOOLS, type Tool } from "./tool.js";

const COMMAND_OR_FLAG = /`rig ([^`]+)`|(?<![\w-])--[a-z][a-z-]*/g;
const WORD = /"[^"]*"|'[^']*'|\S+/g;

function syntaxOf({ verb }: Tool, { key, field }: Tool["arguments"][number]): string[] {
  return commandSyntax(verb, key, field)?.split(/,? /) ?? [];
}

function argumentFor(tool: Tool, flag: string): Tool["arguments"][number] | undefined {
  return tool.arguments.find((each) => syntaxOf(tool, each).includes(flag));
}

/** `queue done ID --note x` as `rig_queue_done id=ID note=x`. Undefined if no tool does that. */
function asToolCall(line: string): string | undefined {
  const words: string[] = line.match(WORD) ?? [];
  const wordsOf = (tool: Tool): string[] => commandWords(tool) ?? [tool.definition.name.replace("rig_", "")];
  const tool = TOOLS.find((each) => wordsOf(each).every((word, index) => word === words[index]));
  if (!tool) return undefined;
  const positional = tool.arguments.filter(({ key }) => tool.verb.args?.includes(key));
  const rest = words.slice(wordsOf(tool).length);
  const parts = [tool.definition.name];
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    const isFlag = word.startsWith("-");
    const argument = isFlag ? argumentFor(tool, word) : positional.shift();
    if (!argument) continue;
    const value = !isFlag ? word : argument.field.type === "boolean" ? "true" : rest.shift();
    parts.push(value === undefined ? argument.name : `${argument.name}=${value}`);
  }
  return parts.join(" ");
}

/** Names tools and their arguments in place of commands and flags. `called` is the tool that failed. */
export function hintForTools(hint: string, called: Tool): string {
  return hint.replace(COMMAND_OR_FLAG, (written, line: string | undefined) => {
    if (line === undefined) {
      const [argument] = [called, ...TOOLS].flatMap((tool) => argumentFor(tool, written) ?? []);
      return argument ? `\`${argument.name}\`` : written;
    }
    const call = asToolCall(line);
    return call ? `\`${call}\`` : `${written} (a person's command)`;
  });
}
