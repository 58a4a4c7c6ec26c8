import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { packagePath } from "../../src/base/programs.js";
import { TOOLS } from "../../src/clients/mcp/tool.js";
import { findSource, recordOf } from "../../src/features/seats/source.js";
import { readRig } from "../../src/features/seats/spec/read-rig.js";
import { starterFile, starterNames } from "../../src/features/seats/starters.js";
import { rigFile } from "../seats/support.js";
import { Host } from "../support/host.js";

let host;

const knowing = (record) => ({ rig: () => record, requireRig: () => record, allRigs: () => [] });
const folders = ({ plan }) => [...new Set(plan.seats.map(({ cwd }) => cwd))];

beforeAll(async () => {
  host = await Host.start({ env: { OPENRIG_HOST_NAME: "build-1" } });
});
afterAll(() => host.destroy());

test.each(starterNames())("%s has no problem, and gives each seat the culture and a role", (name) => {
  const { plan, problems } = readRig(starterFile(name));
  expect([plan.name, problems]).toEqual([name, []]);
  for (const { guidance, member, permissionPolicy } of plan.seats) {
    expect(guidance.map(({ id }) => id)).toEqual(expect.arrayContaining(["culture.md", `${member}.md`]));
    expect(permissionPolicy).toBe("default");
  }
});

test("every tool that the starters name exists", () => {
  const files = readdirSync(packagePath("starters"), { recursive: true }).filter((file) => file.endsWith(".md"));
  const named = files.flatMap((file) => readFileSync(packagePath("starters", file), "utf8").match(/rig_\w+/g) ?? []);
  expect(named).toContain("rig_send");
  expect(TOOLS.map(({ definition }) => definition.name)).toEqual(expect.arrayContaining(named));
});

test("rig specs lists and shows them", async () => {
  const listed = await host.json(["specs", "ls"]);
  expect(Object.fromEntries(listed.map(({ name, seats }) => [name, seats.length]))).toEqual({
    fleet: 4,
    hq: 2,
    outpost: 2,
    pair: 2,
    team: 4,
  });
  expect((await host.rig(["specs", "show", "pair"])).stdout).toContain(readFileSync(starterFile("pair"), "utf8"));
  expect(await host.refusal(["specs", "show", "../pair"])).toMatchObject({ choices: starterNames() });
});

test("a starter works in the caller's folder, and another host must name one", () => {
  mkdirSync(join(host.folder, "pair"));
  expect(folders(findSource(knowing(), "pair", host.folder))).toEqual([host.folder]);
  expect(folders(findSource(knowing(), "pair", undefined, host.home))).toEqual([host.home]);
  expect(() => findSource(knowing(), "pair", undefined)).toThrow("caller's folder");
});

test("the user's own rig file wins over a starter", () => {
  const file = host.write("team/rig.yaml", rigFile("mine", [{ id: "a", runtime: "stub" }]));
  expect(findSource(knowing(), "team", host.folder).plan.file).toBe(file);
});

test("a starter stays in its first folder and says so, also after the package has moved", () => {
  const { plan, cwd } = findSource(knowing(), "pair", host.folder);
  const registry = knowing(recordOf({ ...plan, file: "/old/node_modules/rigmesh/starters/pair.yaml" }, cwd));
  expect(findSource(registry, "pair", host.folder)).toMatchObject({
    plan: { file: starterFile("pair") },
    warnings: [],
  });
  const elsewhere = findSource(registry, "pair", host.home);
  expect([folders(elsewhere), elsewhere.warnings]).toEqual([[host.folder], [expect.stringContaining("--cwd .")]]);
});

test.each(starterNames())("rig up %s plans its seats in a repository, given the agents' programs", async (name) => {
  const cwd = join(host.folder, `project-${name}`);
  execFileSync("git", ["init", "-q", cwd]);
  execFileSync(
    "git",
    ["-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm", "First", "--allow-empty"],
    { cwd },
  );
  for (const program of ["claude", "codex"]) host.write(`bin/${program}`, "#!/bin/sh\n", { mode: 0o755 });
  const env = { PATH: `${host.folder}/bin:${process.env.PATH}` };
  const { file, seats, warnings } = await host.json(["up", name, "--plan"], { cwd, env });
  expect([file, warnings, [...new Set(seats.map(({ outcome }) => outcome))]]).toEqual([
    starterFile(name),
    [],
    ["start"],
  ]);
});
