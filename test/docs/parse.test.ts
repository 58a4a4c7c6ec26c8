import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { packagePath } from "../../src/base/programs.js";
import { buildProgram } from "../../src/clients/cli/program.js";
import { PAGES } from "./pages.js";

/** The arguments of each `rig` in a shell line, also behind a pipe, a variable or `docker compose exec`. */
function callsIn(line) {
  const words = line.match(/#.*|(?:'[^']*'|"[^"]*"|[^\s'"])+/g) ?? [];
  const commands = [[]];
  for (const word of words) {
    if (/^(&&|\||<|>|#.*)$/.test(word)) commands.push([]);
    else commands.at(-1).push(word.replace(/'([^']*)'|"([^"]*)"/g, "$1$2").replace("$CURSOR", "0"));
  }
  return commands.filter((each) => each.includes("rig")).map((each) => each.slice(each.lastIndexOf("rig") + 1));
}

/** The parser's complaint, if it has one. No action runs. */
async function complaint(args) {
  const program = await buildProgram(args[0]);
  const accepted = new Error();
  let words = [];
  program.hook("preAction", (_program, command) => {
    words = command.args;
    throw accepted;
  });
  const error = await program.parseAsync(args, { from: "user" }).catch((thrown) => thrown);
  // `send` takes a flag that it does not know for text.
  return error === accepted ? words.find((word) => word.startsWith("--")) : `rig ${args.join(" ")}: ${error.message}`;
}

test("the parser accepts every command in a shell block", async () => {
  const calls = PAGES.flatMap(({ lines }) => lines.flatMap(callsIn));
  expect(calls.length).toBeGreaterThan(150);
  expect((await Promise.all(calls.map(complaint))).filter(Boolean)).toEqual([]);
});

test.each(["sned x", "ps --node", "queue resolve x", "send a@b hello --verfy"])(
  "it would notice `rig %s`",
  async (line) => {
    expect(await complaint(line.split(" "))).toBeTruthy();
  },
);

const spans = PAGES.flatMap(({ prose }) => [...prose.matchAll(/`([^`]+)`/g)].map(([, span]) => span));

test("commands named in the text exist, and so do their flags", async () => {
  const program = await buildProgram();
  const isWrong = (span) => {
    let command = program;
    for (const word of span.split(/\s+/).slice(1)) {
      const next = command.commands.find((each) => [each.name(), ...each.aliases()].includes(word));
      if (!next && /^[a-z][a-z-]+$/.test(word) && command.commands.length > 0) return true;
      if (!next) break;
      command = next;
    }
    const flags = span.match(/(?<![\w-])--[a-z-]+/g) ?? [];
    return flags.some((flag) => flag !== "--help" && !command.options.some(({ long }) => long === flag));
  };
  const named = spans.flatMap((span) => span.split(" && ")).filter((span) => span.startsWith("rig "));
  expect(named.length).toBeGreaterThan(100);
  expect(named.filter(isWrong)).toEqual([]);
});

test("npm scripts that are named exist", () => {
  const { scripts } = JSON.parse(readFileSync(packagePath("package.json"), "utf8"));
  const text = [...spans, ...PAGES.flatMap(({ lines }) => lines)].join("\n");
  expect([...text.matchAll(/npm run ([\w:]+)/g)].map(([, name]) => name).filter((name) => !scripts[name])).toEqual([]);
});
