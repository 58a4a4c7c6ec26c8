import { execFile } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { packagePath } from "../../src/base/programs.js";
import { Host } from "../support/host.js";

const manifest = JSON.parse(readFileSync(packagePath("package.json"), "utf8"));
let host;
let installed;
let files;

const run = async (program, ...args) =>
  (await promisify(execFile)(program, args, { cwd: host.folder, env: host.env })).stdout;
const rig = (...args) => run(join(installed, manifest.bin.rig), ...args);

// An install with no registry: the unpacked package, beside links to its declared dependencies and to nothing else.
beforeAll(async () => {
  host = await Host.create({ database: "embedded" });
  const [packed] = JSON.parse(await run("npm", "pack", packagePath(), "--json", "--ignore-scripts"));
  files = packed.files.map(({ path }) => path);
  installed = join(host.folder, "node_modules", "rigmesh");
  mkdirSync(installed, { recursive: true });
  await run("tar", "-xzf", packed.filename, "--strip-components=1", "-C", installed);
  for (const name of Object.keys(manifest.dependencies)) {
    const link = join(host.folder, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(packagePath("node_modules", name), link);
  }
});
afterAll(() => host?.destroy());

test("the package holds what runs and its licences, and no sources or tests", () => {
  expect(files).toEqual(
    expect.arrayContaining(["LICENSE", "dist/schemas/rig.json", "dist/types/clients/library/library.d.ts"]),
  );
  expect(files.filter((file) => /(?<!\.d)\.tsx?$|\.map$|^(test|bench|scripts|docs|deploy)\//.test(file))).toEqual([]);
  const notices = readFileSync(join(installed, "dist", "THIRD-PARTY-NOTICES.txt"), "utf8");
  expect(notices).toMatch(/^commander \d[^=]*Permission is hereby granted/m);
  expect(notices).toMatch(/^@bufbuild\/protobuf \d[^=]*Copyright 2008 Google/m);
});

test("every dependency is one that the built code loads", () => {
  const built = files.filter((file) => /^dist\/.*\.c?js$/.test(file));
  const code = built.map((file) => readFileSync(join(installed, file), "utf8")).join("\n");
  const isLoaded = (name) => code.includes(`require("${name}`) || code.includes(`from "${name}`);
  expect(Object.keys(manifest.dependencies).filter((name) => !isLoaded(name))).toEqual([]);
});

test("the command runs a pipeline from elsewhere, and the library reads the run", async () => {
  await rig("init");
  await rig("up");
  const script =
    'import { connect } from "rigmesh"; for (const run of await connect().runs.list()) console.log(run.status);';
  expect(await run(process.execPath, host.write("runs.mjs", script))).toBe("succeeded\n");
  expect(JSON.parse(await rig("specs", "ls", "--json")).map(({ name }) => name)).toContain("pair");
});

test("the code cache of another Node is left unread, and a broken one does no harm", async () => {
  const bin = join(installed, "dist", "bin");
  const caches = () => readdirSync(bin).filter((file) => /^cli\..*\.cache$/.test(file));
  const own = caches().find((file) => file.includes(`${process.version}-${process.platform}`));
  const other = own.replace(process.version, "v0.0.0");
  renameSync(join(bin, own), join(bin, other));
  expect(await rig("--version")).toBe(`${manifest.version}\n`);
  expect(caches()).toEqual(expect.arrayContaining([own, other]));

  writeFileSync(join(bin, own), readFileSync(join(bin, own)).subarray(0, 1000));
  expect(await rig("--version")).toBe(`${manifest.version}\n`);
});
