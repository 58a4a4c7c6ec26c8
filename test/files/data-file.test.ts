import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { stringifyJson } from "../../src/base/json.js";
import { nearest } from "../../src/base/nearest.js";
import { DataFile } from "../../src/platform/files/data-file.js";
import { choice, ignored, list, mapOf, record, text } from "../../src/platform/files/schema.js";
import { usedSchema } from "../../src/platform/files/used-schema.js";
import { scratch } from "./scratch.js";

const SCHEMA = record(
  "A job.",
  {
    name: text("Its name."),
    version: text("Its version."),
    args: list("Arguments.", text("One.")),
    env: mapOf("Variables.", text("A value.")),
    count: { type: "integer" },
    loud: { type: "boolean" },
    speed: choice("How fast.", ["slow", "fast"]),
    needs: { anyOf: [text("One."), list("Several.", text("One."))] },
    steps: list("Steps.", record("A step.", { action: text("What."), retries: { type: "integer" } }, ["action"])),
    free: {},
    ...ignored("legacy", "ancient"),
  },
  ["name"],
);

const read = (content: string | Buffer) => new DataFile(join(scratch({ "f.yaml": content }), "f.yaml"), SCHEMA);
const told = (file) => file.problems().map((p) => `${p.severity} ${p.line}:${p.column} ${p.message} ${p.hint}`);

describe("a file as people save it", () => {
  const CLEAN = 'name: job\nversion: "1.0"\nargs: ["--days", "30"]\nenv:\n  PORT: "8080"\ncount: 3\nloud: true\n';
  const DATA = { name: "job", version: "1.0", args: ["--days", "30"], env: { PORT: "8080" }, count: 3, loud: true };

  test.each([
    ["a byte-order mark", `\uFEFF${CLEAN}`],
    ["CRLF", CLEAN.replaceAll("\n", "\r\n")],
    ["comments", `# job\n${CLEAN.replaceAll("\n", " # note\n")}`],
    ["document marks", `---\n${CLEAN}---\n# end\n`],
    ["a YAML 1.1 directive", `%YAML 1.1\n---\n${CLEAN}...\n`],
    ["no quotes", CLEAN.replaceAll('"', "")],
    ["quotes everywhere", CLEAN.replace(": 3", ': "3"').replace("true", '"True"')],
    ["yes for true", CLEAN.replace("true", "yes")],
    ["empty values", `${CLEAN}steps:\nspeed: ~\nneeds:\n`],
    ["merge keys", `x-a: &a {count: 3, name: other}\nx-b: &b {count: 4}\n${CLEAN.replace("count: 3", "<<: [*a, *b]")}`],
    ["JSON with tabs", JSON.stringify({ $schema: "s.json", ...DATA }, null, "\t")],
    ["JSON on one line", JSON.stringify(DATA)],
  ])("reads the same with %s", (_, content) => {
    const file = read(content);
    expect(told(file)).toEqual([]);
    expect(file.data).toEqual(DATA);
  });

  test("text keeps its spelling", () => {
    const { data } = read(
      "name: 1.10\nargs: [007, 0x10, 1e3, True, ~, 12345678901234567890]\nneeds: [1.0]\nenv: {A: , 010: no}",
    );
    expect(data).toEqual({
      name: "1.10",
      args: ["007", "0x10", "1e3", "True", "~", "12345678901234567890"],
      needs: ["1.0"],
      env: { A: "", "010": "no" },
    });
  });

  test("keys that objects inherit are ordinary keys", () => {
    const file = read("name: a\nconstructor: 1\nenv: {__proto__: x}");
    expect(told(file)).toEqual([expect.stringContaining('warning 2:1 Unknown key "constructor"')]);
    expect(JSON.stringify(file.data)).toBe('{"name":"a","env":{"__proto__":"x"}}');
  });
});

const bomb = Array.from({ length: 30 }, (_, n) => `x-${n + 1}: &a${n + 1} [*a${n}, *a${n}, *a${n}]`).join("\n");
const chain = Array.from({ length: 70 }, (_, n) => `x-${n + 1}: &a${n + 1} [*a${n}]`).join("\n");

test.each([
  ["a tab", "name: a\nenv:\n\tA: b\n\tB: c", /^error 3:1 .*tab/],
  ["a duplicate key", "name: a\ncount: 1\nname: b", /^error 3:1 Duplicate key "name"/],
  ["a bare template", "name: a\nversion: {{ x }}", /^error 2:10 Without quotes/],
  ["a bare template and more", "name: a\nversion: {{ x }} and y", /^error 2:\d+ Without quotes/],
  ["a bare template in a list", "name: a\nargs: [-n, a{{ x }}]", /^error 2:\d+ Without quotes/],
  ["a Markdown fence", "```yaml\nname: a\n```", /^error 1:1 .*Markdown fence/],
  ["a no-break space after a key", "name: a\ncount:\u00a01\nloud: true", /^error 2:7 .*no-break space/],
  ["no-break spaces as indentation", "name: a\nenv:\n\u00a0\u00a0A: b", /^error 3:1 .*no-break space/],
  ["a tag", "name: !urgent job", /^error 1:7 .*tag/],
  ["a Windows path", 'name: "C:\\work"', /single quotes/],
  ["Latin-1", Buffer.from("name: a\nversion: café", "latin1"), /^error 2:13 .*not UTF-8/],
  ["UTF-16", Buffer.from("\uFEFFname: a", "utf16le"), /^error 1:1 .*not UTF-8/],
  ["two documents", "name: a\n---\nname: b", /^error 2:1 .*more than one/],
  ["an alias of itself", "name: a\nfree: &a [*a]", /^error 2:11 .*no earlier anchor/],
  ["no content", "# soon", /"name" is missing/],
  ["a list at the top", "- name: a", /The file must be a map/],
  ["too many bytes", `name: ${"a".repeat(1 << 20)}`, /limit of 1 MiB/],
  ["deep nesting", "[".repeat(1 << 20), /limit of 64/],
  ["deep nesting by aliases", `x-0: &a0 1\n${chain}`, /limit of 64/],
  ["an alias bomb", `x-0: &a0 1\n${bomb}`, /aliases expand/],
])("refuses %s with the cause", (_, content, cause) => {
  const file = read(content);
  expect(told(file)[0]).toMatch(cause);
  expect(file.data).toBeUndefined();
});

test("nesting is allowed up to the limit exactly", () => {
  const nested = (levels) => read(`name: a\nfree: ${"[".repeat(levels - 1)}1${"]".repeat(levels - 1)}`);
  expect(told(nested(64))).toEqual([]);
  expect(told(nested(65))).toEqual([expect.stringContaining("limit of 64")]);
});

test("refuses what is not a file, without waiting on it", () => {
  const folder = scratch();
  execFileSync("mkfifo", [join(folder, "pipe")]);
  expect(told(new DataFile(join(folder, "pipe"), SCHEMA))[0]).toContain("a pipe or a device");
  expect(told(new DataFile(folder, SCHEMA))[0]).toContain("a folder");
  expect(told(new DataFile(join(folder, "none"), SCHEMA))[0]).toContain("does not exist");
});

test("lists every problem at its place, and keeps what fits", () => {
  const file = read(
    "nmae: a\ncolour: red\nlegacy: 1\nspeed: fsat\ncount: many\nancient: 2\nsteps:\n  - retries: 1\nloud: no",
  );
  file.error(["loud"], "Too quiet.", "Speak up.");
  file.error(["count"], "Follows from the first error there.", "");
  expect(told(file)).toEqual([
    'error 1:1 Unknown key "nmae". Did you mean "name"?',
    expect.stringMatching(/^warning 2:1 Unknown key "colour"/),
    expect.stringMatching(/^warning 3:1 These have no effect: legacy, ancient\./),
    expect.stringMatching(/^error 4:8 .*Did you mean "fast"/),
    expect.stringMatching(/^error 5:8 "count" must be a whole number/),
    'error 8:5 The key "action" is missing or empty. What.',
    "error 9:7 Too quiet. Speak up.",
  ]);
  expect(file.data).toEqual({ name: "a", loud: false });
  expect(() => file.require()).toThrow(`${file.path}:9:7: error: Too quiet.`);
});

test("any JSON value comes back as it was, from YAML or JSON, and a 64-bit number as its digits", () => {
  const path = join(scratch(), "f.yaml");
  const roundTrip = fc.property(fc.jsonValue({ maxDepth: 4 }), fc.boolean(), (value, asJson) => {
    const data = JSON.parse(JSON.stringify({ name: "a", free: value }));
    writeFileSync(path, asJson ? JSON.stringify(data) : stringify(data, { merge: true }));
    expect(stringifyJson(new DataFile(path, SCHEMA).require())).toBe(JSON.stringify(data));
  });
  fc.assert(roundTrip, { seed: 1, numRuns: 300 });
});

test("any text gives data or a placed error", () => {
  const path = join(scratch(), "f.yaml");
  const pieces = [
    "name",
    "steps",
    "env",
    ": ",
    "\n",
    "  ",
    "\t",
    "- ",
    "? ",
    "&a ",
    "*a",
    "<<",
    "---",
    "1",
    ..."[]{},\"'#|!%",
  ];
  const survives = fc.property(fc.array(fc.constantFrom(...pieces), { maxLength: 30, size: "max" }), (parts) => {
    writeFileSync(path, parts.join(""));
    const file = new DataFile(path, SCHEMA);
    expect(file.data !== undefined || file.problems().some((p) => p.severity === "error")).toBe(true);
    for (const { line, column } of file.problems()) expect(Math.min(line, column)).toBeGreaterThanOrEqual(1);
  });
  fc.assert(survives, { seed: 1, numRuns: 1000 });
});

test.each([
  ["agentRef", ["agent_ref"]],
  ["runtmie", ["runtime"]],
  ["member", ["members"]],
  ["ip", []],
  ["owner", []],
])("the near misses of %s are %j", (word, expected) => {
  expect(nearest(word, ["id", "agent_ref", "runtime", "members"])).toEqual(expected);
});

test.each([
  ["A: hunter22\nA: hunter22\n", 'Duplicate key "A"'],
  ["A:\n\tB: hunter22\n", "indented with a tab"],
  ["A: {{ hunter22 }}\n", "Without quotes"],
  ["A: *hunter22\n", "This line cannot be read"],
])("a file of secrets is told the cause without its values: %j", (text, cause) => {
  const problems = new DataFile("secrets.yaml", {}, { source: { text }, confidential: true }).problems();
  expect(problems[0].message).toContain(cause);
  expect(JSON.stringify(problems)).not.toContain("hunter22");
});

test("the part of a schema that a file uses finds the same faults, with the same hints", () => {
  const key = fc.constantFrom(
    "name",
    "args",
    "env",
    "count",
    "speed",
    "needs",
    "steps",
    "action",
    "retries",
    "toString",
  );
  const { value, object } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom("fast", "\0", 1, 0.5, null),
      fc.array(tie("value")),
      tie("object"),
    ),
    object: fc.dictionary(key, tie("value")),
  }));
  // biome-ignore lint/suspicious/noThenProperty: a JSON Schema keyword
  const when = (name, required) => ({ if: { properties: { name: { const: name } } }, then: { required } });
  const whole = { ...SCHEMA, allOf: [when("fast", ["count"]), when("other", ["env"])] };
  const ajv = new Ajv({ allErrors: true, verbose: true, strict: false, ownProperties: true, validateSchema: false });
  function faults(schema, data) {
    ajv.validate(schema, data);
    return (ajv.errors ?? []).map(({ instancePath, schemaPath, params, parentSchema }) => [
      [instancePath, schemaPath.replace(/allOf\/\d/, ""), params],
      [parentSchema.description, parentSchema.properties?.[params.missingProperty]?.description],
    ]);
  }
  fc.assert(
    fc.property(fc.oneof(object, value), (data) => {
      expect(faults(usedSchema(whole, [data]), data)).toEqual(faults(whole, data));
    }),
  );
  expect(Object.keys(usedSchema(SCHEMA, [{ count: 1 }]).properties)).toEqual(["name", "count"]);
  expect(usedSchema(whole, [{ name: "other" }]).allOf).toEqual([whole.allOf[1]]);
});

test("a fault inside one form of a value is named, and a value of no form is told so", () => {
  expect(told(read("name: job\nneeds: [a, { b: c }]"))).toEqual([
    'error 2:12 Each entry of "needs" must be text. One.',
  ]);
  expect(told(read("name: job\nneeds: { b: c }"))).toEqual([
    'error 2:1 "needs" has none of the forms it may take. Correct the value.',
  ]);
});
