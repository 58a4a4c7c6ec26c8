import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { readRig } from "../../src/features/seats/spec/read-rig.js";
import { SCHEMA_JOB, unusable } from "../../src/platform/files/user-schema.js";

const folder = mkdtempSync(join(tmpdir(), "rig-references-"));
afterAll(() => rmSync(folder, { recursive: true }));

function problemsOf(member) {
  const members = [
    { id: "main", runtime: "stub", ...member },
    { id: "spare", runtime: "stub", host: "build-1" },
  ];
  const file = join(folder, "rig.yaml");
  writeFileSync(file, JSON.stringify({ name: "shop", pods: [{ id: "dev", members }] }));
  return readRig(file).problems.map(({ severity, message, hint }) => `${severity}: ${message} ${hint}`);
}

test.each([
  { $ref: "#" },
  { anyOf: [{ type: "string" }, { $ref: "#" }] },
  { items: { $ref: "#/$defs/a" }, $defs: { a: { $ref: "#/$defs/b" }, b: { not: { $ref: "#/$defs/a" } } } },
])("the schema %j is refused as endless, in a rig file too", (schema) => {
  expect(unusable(schema)).toContain("leads back to itself");
  expect(problemsOf({ input_schema: schema })).toEqual([expect.stringMatching(/^error: .*leads back to itself/)]);
});

test("a schema may refer to itself for a part of the value, and a loop by an id is named when it is met", () => {
  const shared = { $ref: "#/$defs/a" };
  expect(unusable({ properties: { child: { $ref: "#" } }, allOf: [shared, shared], $defs: { a: {} } })).toBeUndefined();
  const schema = { $id: "urn:example:loop", allOf: [{ $ref: "urn:example:loop" }] };
  expect(SCHEMA_JOB.run({ schema, value: 1, subject: "input" })).toEqual([expect.stringContaining("leads back")]);
  expect(problemsOf({ output_schema: { $ref: "#/$defs/none" } })).toEqual([
    expect.stringMatching(/^error: .*#\/\$defs\/none/),
  ]);
});

test.each([
  [{ fallback: "dev-sapre@shop" }, /^error: .*Did you mean "dev-spare@shop"/],
  [{ fallback: "dev-sapre@shop@build-1" }, /^error: .*Did you mean "dev-spare@shop"/],
  [{ fallback: "dev-spare@shpo" }, /^warning: .*Did you mean "dev-spare@shop"/],
  [{ falback: "dev-spare@shop" }, /^error: .*Did you mean "fallback"/],
])("the slip in %j is reported", (supervise, problem) => {
  expect(problemsOf({ supervise })).toEqual([expect.stringMatching(problem)]);
});

test.each(["dev-spare@shop@build-1", "dev-spare@annex", "dev-other@shop@elsewhere"])(
  "%s may be a fallback",
  (fallback) => {
    expect(problemsOf({ supervise: { fallback } })).toEqual([]);
  },
);
