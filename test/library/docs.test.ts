import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { packagePath } from "../../src/base/programs.js";
import { Host } from "../support/host.js";

const page = readFileSync(packagePath("docs", "library.md"), "utf8");
const blocks = (language) =>
  [...page.matchAll(new RegExp(`^\`{3}${language}\\n(.*?)^\`{3}$`, "gms"))].map(([, code]) => code);
const examples = blocks("ts").map((code, index) => ({ code, name: `example-${index + 1}` }));
let host;

const run = (program, args) => promisify(execFile)(program, args, { cwd: host.folder, env: host.env });

// The examples are compiled as a consumer would: strictly, against the built package and its declarations.
beforeAll(async () => {
  host = await Host.start();
  mkdirSync(join(host.folder, "node_modules"));
  symlinkSync(packagePath(), join(host.folder, "node_modules", "rigmesh"));
  symlinkSync(packagePath("node_modules", "@types"), join(host.folder, "node_modules", "@types"));
  for (const { name, code } of examples) host.write(`${name}.mts`, code);
  host.write(
    "misuse.mts",
    `import { connect } from "rigmesh";
    // @ts-expect-error
    connect().queue.create({ destination: "a@b", body: "", priority: "soon" });
    // @ts-expect-error
    connect().queue.handoff("id", { note: "It needs \`to\`" });
    // @ts-expect-error
    connect().runs.runTool;
    // @ts-expect-error
    connect().ps().then((seats) => seats[0]?.noSuchField);`,
  );
  host.write(
    "tsconfig.json",
    JSON.stringify({ compilerOptions: { strict: true, module: "nodenext", target: "es2023" } }),
  );
  const compiled = run(packagePath("node_modules", ".bin", "tsc"), []).catch(({ stdout }) => expect.fail(stdout));
  await Promise.all([compiled, host.json(["up", host.write("rig.yaml", blocks("yaml")[0])])]);
  // The first example has to start the node.
  await host.stop();
});
afterAll(() => host?.destroy());

test.each(examples)("$name prints what its comments say, and exits", async ({ name, code }) => {
  const promised = [...code.matchAll(/console\.log\(.*; \/\/ (.*)/g)].map(([, line]) => `${line}\n`);
  expect(promised).not.toEqual([]);
  expect((await run(process.execPath, [`${name}.mjs`])).stdout).toBe(promised.join(""));
});
