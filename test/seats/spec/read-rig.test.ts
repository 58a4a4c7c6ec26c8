import { join, relative } from "node:path";
import { Ajv } from "ajv";
import { describe, expect, test } from "vitest";
import { AGENT_SCHEMA } from "../../../src/features/seats/spec/agent-schema.js";
import { startupSteps } from "../../../src/features/seats/spec/plan.js";
import { readRig } from "../../../src/features/seats/spec/read-rig.js";
import { RIG_SCHEMA } from "../../../src/features/seats/spec/rig-schema.js";
import { scratch } from "../../files/scratch.js";

/** A rig whose one pod, `dev`, has these members, one a line from line 5. */
const rig = (members: string[], more = "") =>
  `name: shop\npods:\n  - id: dev\n    members:\n${members.map((each) => `      - { ${each} }\n`).join("")}${more}`;

function load(files: Record<string, string>, options = {}) {
  const folder = scratch(files);
  const { plan, problems } = readRig(join(folder, "rig.yaml"), options);
  const told = problems.map((p) => `${p.severity} ${relative(folder, p.file)}:${p.line} ${p.message} ${p.hint}`);
  const short = (resources) => resources.map(({ id, path }) => `${id}=${relative(folder, path)}`);
  return { folder, plan, seats: plan?.seats ?? [], told, short };
}

test.each([
  ["rig-a", "orch-main@rig-a"],
  ["rig-b", "dev-main@rig-b"],
  ["shared", "lead-main@shared"],
])("the fixture %s has the seat %s", (name, seat) => {
  const { plan, problems } = readRig(join(import.meta.dirname, `../../../fixtures/mesh/${name}.yaml`));
  expect(problems).toEqual([]);
  expect(plan?.seats).toMatchObject([{ name: seat, runtime: "stub", guidance: [{ id: "culture.md" }] }]);
});

test("a fallback in the same rig must exist, and one elsewhere may come later", () => {
  const falling = (to) =>
    load({ "rig.yaml": rig([`id: a, runtime: codex, supervise: { fallback: ${to} }`, "id: spare, runtime: pi"]) }).told;
  expect(falling("dev-spar@shop")).toEqual([expect.stringMatching(/^error rig.yaml:5 .*dev-spare@shop/)]);
  expect(["dev-spare@shop", "dev-spar@other", "dev-spar@shop@far"].flatMap(falling)).toEqual([]);
});

test("the schemas are valid for editors", () => {
  for (const schema of [RIG_SCHEMA, AGENT_SCHEMA]) expect(new Ajv().validateSchema(schema)).toBe(true);
});

test("fills in defaults, and a member beats the rig", () => {
  const { folder, plan, seats, told } = load({
    "rig.yaml": rig(
      ["id: a, runtime: codex", "id: b, command: [sleep, 1.10], env: {PORT: 8080}, permission_policy: ask"],
      "    edges:\nversion: 0.2\nenv: {PORT: 1, A: true}\npermission_policy: builtin:yolo\nmcp_servers: {db: {command: db, args: [30]}}",
    ),
  });
  expect(told).toEqual([]);
  expect(seats).toMatchObject([
    {
      name: "dev-a@shop",
      logicalId: "dev.a",
      cwd: folder,
      permissionPolicy: "yolo",
      restorePolicy: "resume_if_possible",
      heartbeatSec: 60,
    },
    { runtime: "command", command: ["sleep", "1.10"], env: { PORT: "8080", A: "true" }, permissionPolicy: "default" },
  ]);
  expect(plan?.mcpServers).toEqual({ db: { command: "db", args: ["30"], env: {} } });
});

test("cwd replaces every seat's folder, which then need not exist", () => {
  const cwd = scratch();
  const files = { "rig.yaml": rig(["id: a, runtime: stub, cwd: gone"]) };
  expect(load(files, { cwd }).seats[0].cwd).toBe(cwd);
  expect(load(files, { cwd: join(cwd, "no") }).told).toEqual([expect.stringContaining("given as --cwd")]);
});

test("replicas make a pool, and edges order the launch", () => {
  const { seats } = load({
    "rig.yaml": rig(
      ["id: a, runtime: stub", "id: w, runtime: stub, replicas: 2", "id: z, runtime: stub"],
      "    edges: [{kind: delegates_to, from: a, to: w}, {kind: can_observe, from: z, to: a}]\nedges: [{kind: spawned_by, from: dev.z, to: dev.w}]",
    ),
  });
  expect(seats.map(({ name, pool, launchAfter }) => [name, pool, launchAfter])).toEqual([
    ["dev-a@shop", undefined, []],
    ["dev-w-1@shop", "dev-w@shop", ["dev-a@shop"]],
    ["dev-w-2@shop", "dev-w@shop", ["dev-a@shop"]],
    ["dev-z@shop", undefined, ["dev-w-1@shop", "dev-w-2@shop"]],
  ]);
});

test("takes 1,000 seats", () => {
  expect(load({ "rig.yaml": rig(["id: a, runtime: stub, replicas: 1000"]) }).seats).toHaveLength(1000);
});

const TWO = ["id: a, runtime: stub", "id: b, runtime: stub"];

test.each([
  [rig(["id: a, runtime: gemini"]), /:5 .*not "gemini".*`runtime: command`/],
  [rig(["id: a"]), /:5 Nothing says what dev.a runs/],
  [rig(["id: a, runtime: worker"]), /needs a program/],
  [rig(["id: a, runtime: command, command: python w.py"]), /"command" must be a list.*\[python3, worker.py\]/],
  [rig(["id: a, runtme: stub"]), /Did you mean "runtime"/],
  [rig(["id: a.b, runtime: stub"]), /"id" cannot be "a.b"/],
  [rig([`id: ${"a".repeat(125)}, runtime: stub`]), /limit of 128/],
  [rig(["id: a, runtime: stub, replicas: 2", "id: a-1, runtime: stub"]), /:6 dev.a and dev.a-1 .* dev-a-1@shop/],
  [rig(["id: a-b, runtime: stub"], "  - {id: dev-a, members: [{id: b, runtime: stub}]}"), /:6 .* dev-a-b@shop/],
  [rig(["id: a, runtime: stub, replicas: 1000000000"]), /limit of 1,000 seats/],
  [rig(["id: a, runtime: stub, cwd: gone"]), /gone does not exist/],
  [rig(["id: a, runtime: stub, env: {A=B: c}"]), /A key cannot be "A=B"/],
  [rig(["id: a, runtime: stub, output_schema: {type: thing}"]), /not a JSON Schema/],
  [rig(["id: a, agent_ref: agents/a"]), /Write `local:`/],
  [rig(["id: a, agent_ref: 'local:a'"]), /agent.yaml does not exist/],
  [rig(TWO, "culture_file: c.md"), /:7 .*c.md does not exist/],
  [rig(TWO, "managed_blocks: {stub: ../AGENTS.md}"), /cannot be "..\/AGENTS.md"/],
  [rig(TWO, "mcp_servers: {db: {command: a, url: 'http://b.test'}}"), /either a program or an address/],
  [rig(TWO, "edges: [{kind: can_observe, from: a, to: dev.b}]"), /write it as "dev.a"/],
  [
    rig(TWO, "    edges: [{kind: delegates_to, from: a, to: b}, {kind: spawned_by, from: a, to: b}]"),
    /dev.b → dev.a → dev.b/,
  ],
])("gives one error, case %#", (content, expected) => {
  const { plan, told } = load({ "rig.yaml": content });
  expect(told).toEqual([expect.stringMatching(expected)]);
  expect(plan).toBeUndefined();
});

test("reports problems of shape and of meaning together", () => {
  const { told } = load({
    "rig.yaml": rig(["id: a, runtime: nope", "id: b, runtime: stub, cwd: gone, starter_ref: x"], "services: {}"),
  });
  expect(told).toEqual([
    expect.stringMatching(/^error rig.yaml:5 "runtime"/),
    expect.stringMatching(/^error rig.yaml:6 .*gone/),
    expect.stringMatching(/^warning rig.yaml:6 These have no effect: starter_ref, services\./),
  ]);
});

describe("agent files", () => {
  const say = (value, more = "") => `startup: {actions: [{type: send_text, value: ${value}${more}}]}`;
  const MEMBER = "id: a, agent_ref: 'local:agents/a'";
  const withAgent = (agent, files = {}) =>
    load({ "rig.yaml": rig([`${MEMBER}, runtime: stub`]), "agents/a/agent.yaml": `name: a\n${agent}`, ...files });

  test("a member beats its profile, which beats the defaults", () => {
    const { seats } = load({
      "rig.yaml": rig([`${MEMBER}, profile: p, effort: max`]),
      "agents/a/agent.yml": `name: a\nversion: 1.0\ndefaults: {runtime: codex, model: m1, effort: low, lifecycle: {restore_policy: relaunch_fresh}}
profiles: {other: , p: {preferences: {model: m2, effort: high}}}`,
    });
    expect(seats).toMatchObject([{ runtime: "codex", model: "m2", effort: "max", restorePolicy: "relaunch_fresh" }]);
  });

  test("layers add up in order", () => {
    const { seats, told, short } = load({
      "rig.yaml": rig(
        [`${MEMBER}, runtime: stub, ${say("member")}`, "id: sh, agent_ref: 'builtin:terminal', profile: none"],
        `    ${say("pod", ", idempotent: true")}\nculture_file: c.md
startup:
  files: [{path: notes.md}, {path: c.md}, {path: s/SKILL.md}, {path: hi.txt}, {path: no.md, required: false}]
  actions: [{type: slash_command, value: /rig, phase: after_ready}]`,
      ),
      "agents/a/agent.yaml": `name: a\n${say("agent")}\nprofiles: {default: {startup: {files: [{path: notes.md}], actions: [{type: send_text, value: profile}]}}}`,
      ...Object.fromEntries(
        ["c.md", "notes.md", "s/SKILL.md", "hi.txt", "agents/a/notes.md"].map((name) => [name, "x"]),
      ),
    });
    const sent = (seat, occasion) => startupSteps(seat, occasion).map((step) => step.value ?? step.type);
    expect(told).toEqual([]);
    expect(short(seats[0].guidance)).toEqual(["notes.md=agents/a/notes.md", "c.md=c.md", "notes.md-2=notes.md"]);
    expect(short(seats[0].skills)).toEqual(["s=s"]);
    expect(sent(seats[0], "fresh_start")).toEqual(["send_file", "agent", "profile", "pod", "member", "/rig"]);
    expect(sent(seats[0], "restore")).toEqual(["send_file", "pod"]);
    expect(sent(seats[1], "fresh_start")).toEqual(["pod", "/rig"]);
  });

  test("a bare id is looked for in the agent, its imports, then beside the rig", () => {
    const { seats, told, short } = withAgent(
      `imports: [{ref: "local:../lib"}]
resources:
  skills: [{id: one, path: one}, {id: unused, path: gone}]
  plugins: [{id: p, source: {kind: local, path: one}}]
  runtime_resources: [{id: r, path: agent.yaml, runtime: codex, type: codex_config_fragment}]
profiles: {default: {uses: {skills: [one, two, three, "common:one"], plugins: [p], runtime_resources: [r]}}}`,
      {
        "agents/lib/agent.yaml": `name: common\nimports: [{ref: "local:../a"}]\nresources: {skills: [{id: one, path: one}, {id: two, path: two}]}`,
        ...Object.fromEntries(
          ["agents/a/one", "agents/lib/one", "agents/lib/two", "skills/two", "skills/three"].map((at) => [
            `${at}/SKILL.md`,
            "x",
          ]),
        ),
      },
    );
    expect(told).toEqual([]);
    expect(short(seats[0].skills)).toEqual([
      "one=agents/a/one",
      "two=agents/lib/two",
      "three=skills/three",
      "one-2=agents/lib/one",
    ]);
    expect(short(seats[0].plugins)).toEqual(["p=agents/a/one"]);
    expect(seats[0].runtimeResources).toEqual([]);
  });

  test("a missing shared pool is only a warning", () => {
    const { seats, told } = withAgent(
      `imports: [{ref: "local:../shared"}]\nprofiles: {default: {uses: {skills: ["shared:x"]}}}`,
    );
    expect(told).toEqual([expect.stringMatching(/^warning agents\/a\/agent.yaml:2 The "shared" pool/)]);
    expect(seats).toHaveLength(1);
  });

  const LIB = "resources: {guidance: [{id: g, path: agent.yaml}]}";
  const USES = "profiles: {default: {uses: {guidance: [g]}}}";
  test.each([
    [`imports: [{ref: "local:../gone"}]\n${USES}`, /agent.yaml:2 .*does not exist/],
    [`imports: [{ref: "local:../x"}, {ref: "local:../y"}]\n${USES}`, /agent.yaml:3 Both of the imports "x" and "y"/],
    [USES, /"g" is not among the guidance/],
    [`resources: {guidance: [{id: g, path: g.md}]}\n${USES}`, /agent.yaml:2 .*g.md does not exist/],
    ["resources: {skills: [{id: s, path: a}, {id: s, path: b}]}", /Two skills have the id "s"/],
    ["profiles: {fast: , slow: }", /rig.yaml:5 .*no profile "default".*fast, slow/],
  ])("gives one error, case %#", (agent, expected) => {
    const { plan, told } = withAgent(agent, {
      "agents/x/agent.yaml": `name: x\n${LIB}`,
      "agents/y/agent.yaml": `name: y\n${LIB}`,
    });
    expect(told).toEqual([expect.stringMatching(expected)]);
    expect(plan).toBeUndefined();
  });
});
