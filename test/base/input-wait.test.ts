import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { ProcessTree } from "../../src/platform/process/process-tree.js";
import { InputWait } from "../../src/platform/process/terminal-input.js";
import { readIfThere } from "../seats/support.js";
import { Host } from "../support/host.js";

const NOBODY = 65534;
let host;
beforeAll(async () => {
  host = await Host.create();
});
afterAll(() => host?.destroy());

/** Types `line` at an interactive shell, and gives a function that says whether its terminal waits for input. */
async function running(name, shell, line) {
  const created = ["new-session", "-d", "-s", name, "-c", host.folder, "-P", "-F", "#{pane_pid}"];
  const pid = Number(host.tmux(...created, `exec ${shell}`));
  onTestFinished(() => void host.tmux("kill-pane", "-t", `=${name}:`));
  host.tmux("send-keys", "-t", `=${name}:`, `echo yes > ${name}; ${line}`, "Enter");
  await expect.poll(() => readIfThere(join(host.folder, name))).toBe("yes\n");
  const [tree, wait] = [new ProcessTree(), new InputWait()];
  return async () => wait.isWaiting(await tree.read(pid));
}

describe.runIf(process.platform === "linux")("a terminal", () => {
  beforeAll(() => void host.tmux("new-session", "-d", "-s", "keeps-the-server", "cat"));

  test.for(["sh", "bash --norc"])("whose %s goes from one command to the next never waits for input", async (shell) => {
    const commands = "env true; stty -echo; stty echo; echo a | cat; now=$(date); sleep 0.002";
    const isWaiting = await running(shell.split(" ")[0], shell, `while :; do ${commands}; done`);
    let waits = 0;
    for (let look = 0; look < 1000; look++) {
      if (await isWaiting()) waits++;
      await sleep(1);
    }
    expect(waits).toBe(0);
  });

  test("waits once its program reads", async () => {
    await expect.poll(await running("reads", "sh", "sleep 0.2; head -n 1")).toBe(true);
  });

  test.runIf(process.getuid() === 0)("is taken to wait while another user's program sleeps in it", async () => {
    const isWaiting = await running("other", "sh", "sleep 600");
    const asNobody = async () => {
      process.seteuid(NOBODY);
      return isWaiting().finally(() => process.seteuid(0));
    };
    await expect.poll(asNobody).toBe(true);
    expect([await isWaiting(), await isWaiting()]).toEqual([false, false]);
  });
});
