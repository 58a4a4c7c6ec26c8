import { spawn } from "node:child_process";
import { expect, onTestFinished, test } from "vitest";
import { ProcessTree } from "../../src/platform/process/process-tree.js";

test("a tree follows processes that come and go, and leaves others out", async () => {
  const root = spawn("sh", ["-c", "while read line; do sh -c 'head -n 1; :'; done"], { detached: true });
  const stranger = spawn("sleep", ["600"]);
  onTestFinished(() => {
    process.kill(-root.pid);
    stranger.kill();
  });
  const tree = new ProcessTree();
  const programs = async () => (await tree.read(root.pid)).map(({ argv }) => argv()[0]);
  for (let round = 0; round < 3; round++) {
    await expect.poll(programs).toEqual(["sh"]);
    root.stdin.write("start\n");
    await expect.poll(programs).toEqual(["sh", "sh", "head"]);
    root.stdin.write("end\n");
  }
});
