import { spawn } from "node:child_process";
import { delimiter, dirname } from "node:path";
import { expect, test } from "vitest";
import { locateProgram } from "../../src/platform/process/find-program.js";
import { Host } from "../support/host.js";
import { isAlive, Project } from "./support.js";

test("where `ps` shows no environment, as on macOS, an interrupted step is ended, and nothing else", async () => {
  const host = await Host.create();
  const realPs = locateProgram("ps", "/", process.env.PATH);
  const ps = host.write("bin/ps", `#!/bin/sh\nshift; exec ${realPs} -Aww "$@"\n`, { mode: 0o755 });
  const asMac = host.write("mac.cjs", 'Object.defineProperty(process, "platform", { value: "darwin" });');
  Object.assign(host.env, { PATH: dirname(ps) + delimiter + host.env.PATH, NODE_OPTIONS: `--require ${asMac}` });
  // Its child has lost its parent, and ignores every signal that can be ignored.
  const command = "(trap '' TERM HUP; sleep 600 & echo $! >> pids); echo $$ >> pids; exec sleep 600";
  const bystander = spawn("sleep", ["600"]);
  try {
    await host.start();
    const project = new Project(host, { steps: [{ name: "s", action: "shell_exec", config: { command } }] });
    await project.start();
    const pids = () => (project.read("pids").match(/\d+/g) ?? []).map(Number);
    await expect.poll(pids).toHaveLength(2);
    await host.kill();
    await host.start();
    expect(await project.end()).toMatchObject({ status: "waiting", error_code: "step_interrupted" });
    expect([...pids(), bystander.pid].map(isAlive)).toEqual([false, false, true]);
  } finally {
    bystander.kill();
    await host.destroy();
  }
});
