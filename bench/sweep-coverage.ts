import { verbsIn } from "../src/api/verb.js";
import { commandWords, toolName } from "../src/api/verb-names.js";
import * as VERBS from "../src/api/verbs/index.js";
import { connect } from "../src/clients/library/library.js";
import { VIEWS } from "../src/clients/ui/views/views.js";
import { libraryCalls, mcpCalls } from "./sweep-calls.js";
import { commands } from "./sweep-commands.js";
import { pages } from "./sweep-pages.js";

const NEEDS_AGENT = "It reads a real agent's own files, and then does what `restart` does.";
const ONCE = "It can be timed only once, and its command is.";

/** What the sweep leaves out, and why. */
const NOT_TIMED: Record<string, string> = {
  "library adopt": NEEDS_AGENT,
  "rig adopt": NEEDS_AGENT,
  "rig attach": "It needs a terminal. The method gives its command, and the section `attach` times its keys.",
  "library backup": ONCE,
  "library host.remove": ONCE,
  "library close": "It does not ask the node.",
  "view fate": "It is asked only after an action, and reads one row by its key.",
};

function methodsOf(group: object): string[] {
  const inherited = Object.getPrototypeOf(group);
  const names = inherited === Object.prototype ? Object.keys(group) : Object.getOwnPropertyNames(inherited);
  return names
    .filter((name) => name !== "constructor")
    .flatMap((name) => {
      const member = Reflect.get(group, name);
      return typeof member === "function" ? name : methodsOf(member).map((inner) => `${name}.${inner}`);
    });
}

/** Each command, method, tool and view that has neither a case nor a reason, and each reason that is no longer needed. */
export function coverageFaults(): string[] {
  const verbs = verbsIn(VERBS);
  const declared = new Set([
    ...verbs.flatMap((verb) => commandWords(verb)?.join(" ") ?? []).map((words) => `rig ${words}`),
    ...verbs.flatMap((verb) => toolName(verb) ?? []).map((name) => `mcp ${name}`),
    ...methodsOf(connect()).map((path) => `library ${path}`),
    ...Object.keys(VIEWS).map((name) => `view ${name}`),
  ]);
  const cases = [
    ...commands.map((line) => `rig ${line}`),
    ...mcpCalls.map(([tool]) => `mcp rig_${tool}`),
    ...libraryCalls.map(([path]) => `library ${path}`),
    ...pages.flatMap(({ views }) => views.map((name) => `view ${name}`)),
  ];
  // `rig merge ls` is no case for `rig merge`.
  const longestFirst = [...declared].sort((a, b) => b.length - a.length);
  const timed = new Set(cases.map((each) => longestFirst.find((name) => `${each} `.startsWith(`${name} `))));
  return [
    ...[...declared].filter((name) => !timed.has(name) && !NOT_TIMED[name]).map((name) => `${name} has no case`),
    ...Object.keys(NOT_TIMED)
      .filter((name) => timed.has(name) || !declared.has(name))
      .map((name) => `${name} needs no reason`),
  ];
}
