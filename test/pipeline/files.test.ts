import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { packagePath } from "../../src/base/programs.js";
import { shellWords } from "../../src/base/shell.js";
import { splitWords } from "../../src/features/pipelines/agent-config.js";
import { kindOf } from "../../src/features/pipelines/kind.js";
import { LogText } from "../../src/features/pipelines/pane-order.js";
import { Host } from "../support/host.js";
import { Pipeline, sh } from "./support.js";

let host;
beforeAll(async () => {
  host = await Host.start();
});
afterAll(() => host.destroy());

const object = (properties, more) => ({ type: "object", properties, ...more });
const [text, number, integer] = ["string", "number", "integer"].map((type) => ({ type }));
const messages = async (pipeline) => (await pipeline.problems()).map(({ message }) => message);

test("every mistake is listed at once, with its line, and nothing starts", async () => {
  const pipeline = new Pipeline(
    host,
    `global: { working_dir: ., cleanup_on_start: true }
agents:
  - { name: a, type: script, path: gone.sh, depends_on: [b] }
  - { name: b, type: script, path: ok.sh, depends_on: [a], tools: [no-such-tool] }
  - { name: c, type: http, depends_on: [nobody] }
  - { name: d, type: script, path: ok.sh, env: { A: "{{ secrets.UNSET }}" } }
  - { name: e, type: script, path: ok.sh, args: ["{{ env.HOME }}"] }
  - { name: f, type: script, path: ok.sh, args: ["{{ secrets.SET }}"] }
  - { name: g, type: script, path: ok.sh, input_schema: { $ref: "#/agents/99/output_schema" } }
  - { name: h, type: script, path: ok.sh, output_schema: { name: ../out.json } }
  - { name: i, type: script, path: ok.sh, output_schema: { name: ok.sh } }
  - { name: j, type: script, path: ok.sh, output_schema: { type: objct, required: [a] } }
  - { name: k, type: script, path: odd.sh }
  - { name: l, type: scirpt }
`,
    {
      files: {
        "ok.sh": "touch ran",
        "odd.sh": "#!/usr/bin/env no-such-shell",
        "secrets.yaml": "SET: x",
        ".openrig.yaml": "tmux: { layout: diagonal }",
      },
    },
  );
  const { error, problems } = await pipeline.json(["up"], 1);
  expect(error).toBe("invalid_file");
  expect(problems.map(({ line, message }) => `${line} ${message}`)).toEqual(
    [
      /^1 Emptying .* would delete .*agents.yaml/,
      /^3 There is no script gone.sh/,
      /^3 .*cycle: a → b → a/,
      /^4 .*no-such-tool/,
      /^5 .*needs "url"/,
      /^5 .*"nobody"/,
      /^6 The secret UNSET is not set/,
      /^7 Only \{\{ secrets.NAME \}\}/,
      /^8 A secret in `args`/,
      /^9 The \$ref .* points at no schema/,
      /^10 .*outside `working_dir`/,
      /^11 .*has another use/,
      /^12 This is not a valid JSON Schema/,
      /^13 .*needs no-such-shell/,
      /^14 "type" must be one of/,
      /^1 "layout" must be one of/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
  expect([pipeline.has("ran"), pipeline.has("ok.sh")]).toEqual([false, true]);
});

describe("an output schema against the input it feeds", () => {
  const tree = (at) => object({ children: { type: "array", items: { $ref: at } } });
  test.each([
    ["the same", object({ a: text }), object({ a: text }, { required: ["a"] }), []],
    ["a narrower type", object({ a: integer }), object({ a: number }), []],
    [
      "a wider type",
      object({ a: number }),
      object({ a: integer }),
      ["field a is number in output but integer in input"],
    ],
    ["a further field", object({ a: text, x: text }), object({ a: text }), ["field x not allowed in input"]],
    ["a further field, allowed", object({ x: text }), object({ a: text }, { additionalProperties: true }), []],
    ["any object", object({ x: text }), { type: "object" }, []],
    [
      "two faults",
      object({ x: text }),
      object({ a: text }, { required: ["a"] }),
      ["field x not allowed in input", "required field a missing from output"],
    ],
    [
      "a fault inside a list",
      { type: "array", items: object({ name: text }) },
      { type: "array", items: object({ name: number }) },
      ["field [].name is string in output but number in input"],
    ],
    [
      "a field of the agent's name",
      object({ x: text }),
      object({ one: object({}) }),
      ["field one.x not allowed in input"],
    ],
    ["a $ref", object({ x: text }), object({ y: { $ref: "#/agents/0/output_schema" } }), []],
    ["schemas that refer to themselves", tree("#/agents/0/output_schema"), tree("#"), []],
    [
      "a definition of its own",
      object({ a: text }),
      object({ a: { $ref: "#/$defs/count" } }, { $defs: { count: number } }),
      ["field a is string in output but number in input"],
    ],
  ])("%s", async (_what, output_schema, input_schema, faults) => {
    const agents = [sh("one", ":", { output_schema }), sh("two", ":", { depends_on: ["one"], input_schema })];
    expect(await messages(new Pipeline(host, agents))).toEqual(
      faults.map((fault) => `Schema mismatch: ${fault} (from "one").`),
    );
  });
});

test("a file as people save it is read like a clean one, and a dry run shows it without its secrets", async () => {
  const saved = `\ufeff---
version: 1.0
x-shared: &shared { type: script, path: run.sh, timeout_sec: "5" }
agents:
  - <<: *shared
    name: one # the first
    args: [--since, 007, a b, "{% raw %}{{.Id}}{% endraw %}"]
    env: { PORT: 8080, A: "{{ secrets.A }}", API_KEY: hush-written-out }
    input_schema: null
  - { name: two, type: http, url: "http://me:hush-password@127.0.0.1:1/x", depends_on: [one] }
`.replaceAll("\n", "\r\n");
  const files = { "workspaces/run.sh": "touch ran", "secrets.yaml": "A: hush-in-the-file" };
  const pipeline = new Pipeline(host, saved, { files });
  const { stdout, code } = await pipeline.rig("dry-run");
  expect(code).toBe(0);
  expect(stdout).toContain(
    shellWords(["/bin/sh", join(pipeline.folder, "workspaces/run.sh"), "--since", "007", "a b", "{{.Id}}"]),
  );
  expect(stdout).toContain("POST http://me:***@127.0.0.1:1/x");
  expect(stdout).toContain("workspaces/one_output.json");
  expect(stdout).toContain("PORT=8080");
  expect(stdout).not.toContain("hush");
  expect(readdirSync(join(pipeline.folder, "workspaces"))).toEqual(["run.sh"]);
  expect(host.tmux("list-sessions")).toBe("");
});

test("a file's kind is told by its content, and else by its name", async () => {
  const flow = "steps:\n  - { name: a, action: shell_exec, config: { command: touch ran } }\n";
  const kinds = [
    ["team.yaml", "agents: []", "pipeline"],
    ["rig.yml", '{"version": 1, "agents": []}', "pipeline"],
    ["agents.yaml", "name: x\npods: []", "rig"],
    ["agents.yml", "agnets:\n\t- broken", "pipeline"],
    ["flow.yaml", flow, "workflow"],
  ];
  for (const [name, content, kind] of kinds) expect(kindOf(host.write(`kinds/${name}`, content)), name).toBe(kind);

  const checked = await host.json(["validate", "kinds/flow.yaml"]);
  expect(checked).toMatchObject({ valid: true, steps: [{ name: "a" }] });
  expect((await host.refusal(["up", "kinds/flow.yaml"])).hint).toContain("rig run");
  host.write("short/agents.yml", "agents: [{ name: a, type: http, url: 'http://127.0.0.1:1' }]");
  expect((await host.rig(["validate"], { cwd: join(host.folder, "short") })).stdout).toContain(
    "pipeline short, with 1 agent.",
  );
  expect((await host.refusal(["status"])).message).toBe("There is no pipeline in this folder.");
});

describe("the JSON Schemas in the package", () => {
  const schema = (name) => JSON.parse(readFileSync(packagePath("dist", "schemas", `${name}.json`), "utf8"));
  const file = (path) => readFileSync(packagePath(path), "utf8");
  test.each([
    ["rig", file("starters/team.yaml"), "name: x"],
    ["agent", "name: reviewer\nversion: 1.0", "name: [a]"],
    ["workflow", file("fixtures/pr-audit/audit.yaml"), "steps: [{ name: a, action: nothing }]"],
    ["pipeline", file("fixtures/orders/agents.yaml"), "agents: [{ name: a, type: cron }]"],
    ["project", file("starters/pipeline/.openrig.yaml"), "tmux: { layout: diagonal }"],
    ["secrets", "PIN: 1234", "A: { b: c }"],
  ])("%s takes a good file and refuses a bad one", (name, good, bad) => {
    const fits = new Ajv({ strict: false }).compile(schema(name));
    expect([fits(parse(good)), fits.errors]).toEqual([true, null]);
    expect(fits(parse(bad))).toBe(false);
  });

  test("the workflow's has every action that a node has", async () => {
    const { problems } = await host.refusal(["validate", host.write("bare.yaml", "steps: [{ name: a }]")]);
    const offered = /one of: (.*)\./.exec(problems[0].hint)[1].split(", ");
    expect(schema("workflow").properties.steps.items.properties.action.enum.toSorted()).toEqual(offered.toSorted());
  });
});

test("a command line splits back into its words", () => {
  const word = fc.string({ unit: fc.constantFrom(..."ab '\"\\$\né") });
  fc.assert(fc.property(fc.array(word), (words) => void expect(splitWords(shellWords(words))).toEqual(words)));
  expect(splitWords('sh -c "echo \\"$A\\"" --at={{ env.A | default: "x" }}')).toEqual([
    "sh",
    "-c",
    'echo "$A"',
    '--at={{ env.A | default: "x" }}',
  ]);
});

test("a log is the same plain, masked text wherever the output is cut", () => {
  const secret = "hush-hush-hush";
  const parts = { [secret]: "***", "\r\n": "\n", "\x1b[31m": "", "é ": "é ", ["x".repeat(40_000)]: "x".repeat(40_000) };
  const printed = fc.array(fc.constantFrom(...Object.keys(parts)), { maxLength: 12 });
  fc.assert(
    fc.property(printed, fc.infiniteStream(fc.integer({ min: 1, max: 20 })), (pieces, cuts) => {
      const log = new LogText([secret]);
      const halves = [...pieces, "\r\n"].flatMap((piece) => {
        const cut = cuts.next().value;
        return [piece.slice(0, cut), piece.slice(cut)];
      });
      expect(halves.map((half) => log.add(half)).join("") + log.end()).toBe(
        `${pieces.map((piece) => parts[piece]).join("")}\n`,
      );
    }),
  );
});
