// Keeps the surfaces from drifting: each has every verb and every field, or the declaration says why not.
import { describe, expect, test } from "vitest";
import { accessOf, INTERNAL_CALLS } from "../../src/api/access.js";
import { isOmitted } from "../../src/api/fields.js";
import { allMethods, pathOf } from "../../src/api/rpc.js";
import { verbsIn } from "../../src/api/verb.js";
import { commandSyntax, commandWords, toolArgument, toolName } from "../../src/api/verb-names.js";
import * as VERBS from "../../src/api/verbs/index.js";
import { buildProgram } from "../../src/clients/cli/program.js";
import { connect } from "../../src/clients/library/library.js";
import { hintForTools } from "../../src/clients/mcp/hints.js";
import { TOOLS } from "../../src/clients/mcp/tool.js";
import { performAction } from "../../src/clients/ui/actions.js";

const declared = verbsIn(VERBS);
const internal = INTERNAL_CALLS.flatMap(([, , calls]) => calls);
const program = await buildProgram();
const library = connect({ home: "/nonexistent" });

test("every call has a verb or a reason to have none, and one access level", () => {
  const covered = new Set([...internal, ...declared.map(({ verb }) => verb.rpc)]);
  expect([...covered].map(pathOf).sort()).toEqual(allMethods().map(pathOf).sort());
  expect(declared.filter(({ verb }) => internal.includes(verb.rpc)).map(({ path }) => path)).toEqual([]);
  expect(declared.filter(({ verb }) => accessOf(verb.rpc) !== verb.access).map(({ path }) => path)).toEqual([]);
});

describe.each(declared.map((each) => [each.path.join("."), each]))("%s", (_name, each) => {
  const { path, verb } = each;

  test("is on every surface, with every input, or says why not", () => {
    const inputs = Object.entries(verb.input);
    if (!verb.library) expect(path.reduce((group, name) => group?.[name], library)).toBeTypeOf("function");
    if (verb.effect !== "reads") expect(verb.page, "give `page` true, or no(why)").toBeDefined();

    if (!isOmitted(verb.command)) {
      const below = (parent, word) => parent?.commands.find((command) => command.name() === word);
      const command = commandWords(each).reduce(below, program);
      expect(command, "give `command` examples and a text, or write it in clients/cli").toBeDefined();
      if (verb.command.examples) expect(command.description()).toBe(verb.summary);
      const flags = inputs.flatMap(([name, field]) => commandSyntax(verb, name, field)?.match(/--[\w-]+/) ?? []);
      expect(command.options.map(({ long }) => long)).toEqual(expect.arrayContaining(flags));
    }

    if (!isOmitted(verb.tool)) {
      const { inputSchema } = TOOLS.find(({ definition }) => definition.name === toolName(each)).definition;
      const offered = inputs.flatMap(([name, field]) => toolArgument(name, field)?.name ?? []);
      expect(Object.keys(inputSchema.properties)).toEqual(offered);
      expect(inputs.filter(([, field]) => field.required && isOmitted(field.tool))).toEqual([]);
    }
  });
});

/** Calls that share a request message each use a part of it, so a field is named after the first of them. */
function fieldName({ requestType }, field) {
  return `${pathOf(allMethods().find((method) => method.requestType === requestType))} ${field}`;
}

const SAMPLES = { string: "1h", integer: 1, number: 0.001, boolean: true, array: ["1h"], object: {}, json: {} };

/** Runs a verb once for each of its inputs against a node that answers nothing, and records the fields that it sends. */
async function recordFields(verb, sent) {
  const inputs = Object.entries(verb.input).map(([name, field]) => [name, field.choices?.[0] ?? SAMPLES[field.type]]);
  const required = inputs.filter(([name]) => verb.input[name].required);
  for (const extra of [[], ...inputs.map((input) => [input])]) {
    let calls = 0;
    const call = async (method, request) => {
      for (const field of Object.keys(request)) sent.add(fieldName(method, field));
      if (++calls > 4) throw new Error("enough");
      // A first page that has a second shows how the verb turns pages.
      return method.responseType.fromPartial(calls === 1 ? { next: 1 } : {});
    };
    const performing = verb.perform({ env: {}, call }, Object.fromEntries([...required, ...extra]));
    await performing.then((result) => result?.[Symbol.asyncIterator]?.().next()).catch(() => {});
  }
}

test("every field of a request is set by some verb, or is listed as unused with the reason", async () => {
  const sent = new Set();
  for (const { verb } of declared) {
    await recordFields(verb, sent);
    for (const field of Object.keys(verb.unused ?? {})) sent.add(fieldName(verb.rpc, field));
  }
  const fields = allMethods()
    .filter((method) => !internal.includes(method))
    .flatMap((method) => Object.keys(method.requestType.fromPartial({})).map((field) => fieldName(method, field)));
  expect(fields.filter((field) => !sent.has(field))).toEqual([]);
});

test("the page can do only what is declared for it, as the operator, and keeps long numbers", async () => {
  const sent = [];
  const call = async (method, request, options) => {
    sent.push({ ...request, source: options.source });
    return method.responseType.fromPartial({});
  };
  const client = { env: {}, call };
  await performAction(client, "queue.done", { id: "q", result: "1234567890123456789", attempt: "2", source: "a@b" });
  expect(sent).toMatchObject([{ id: "q", resultJson: "1234567890123456789", attempt: 2, source: undefined }]);
  for (const name of ["runs.start", "queue.list", "dismiss", "constructor"])
    await expect(performAction(client, name, { file: "a.yaml" })).rejects.toMatchObject({ code: "invalid_argument" });
  expect(sent).toHaveLength(1);
});

test.each([
  ["Give one with `rig queue done q-1 --result JSON`.", "Give one with `rig_queue_done id=q-1 result=JSON`."],
  [
    'Use `rig queue block q --on human@host --note "Which one?"`.',
    'Use `rig_queue_block id=q on=human@host note="Which one?"`.',
  ],
  ["See `rig ps --nodes`, or add --reopen.", "See `rig_ps`, or add `reopen`."],
  ["Run `rig host allow a manage`.", "Run `rig host allow a manage` (a person's command)."],
])("a tool's hint names tools: %s", (hint, forTools) => {
  expect(hintForTools(hint, TOOLS[0])).toBe(forTools);
});
