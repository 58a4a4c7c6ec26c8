import { execFile, spawnSync } from "node:child_process";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { ProcessTree } from "../../src/platform/process/process-tree.js";
import { InputWait } from "../../src/platform/process/terminal-input.js";
import { readIfThere } from "../seats/support.js";
import { Host } from "../support/host.js";

const NOBODY = 65534;
const BUSY = "while :; do env true; stty -echo; stty echo; echo a | cat; now=$(date); sleep 0.002; done";
const MOUNTS_PROC = spawnSync("unshare", ["--mount", "mount", "-t", "proc", "proc", "/proc"]).status === 0;
let host;
beforeAll(async () => {
  host = await Host.create();
});
afterAll(() => host?.destroy());

/** Types `line` at an interactive shell, and gives the shell's pid. */
async function started(name, shell, line) {
  const created = ["new-session", "-d", "-s", name, "-c", host.folder, "-P", "-F", "#{pane_pid}"];
  const pid = Number(host.tmux(...created, `exec ${shell}`));
  onTestFinished(() => void host.tmux("kill-pane", "-t", `=${name}:`));
  host.tmux("send-keys", "-t", `=${name}:`, `echo yes > ${name}; ${line}`, "Enter");
  await expect.poll(() => readIfThere(join(host.folder, name))).toBe("yes\n");
  return pid;
}

/** The same, giving a function that says whether its terminal waits for input. */
async function running(name, shell, line) {
  const pid = await started(name, shell, line);
  const [tree, wait] = [new ProcessTree(), new InputWait()];
  return async () => wait.isWaiting(await tree.read(pid));
}

describe.runIf(process.platform === "linux")("a terminal", () => {
  beforeAll(() => void host.tmux("new-session", "-d", "-s", "keeps-the-server", "cat"));

  test.for(["sh", "bash --norc"])("whose %s goes from one command to the next never waits for input", async (shell) => {
    const isWaiting = await running(shell.split(" ")[0], shell, BUSY);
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

  describe.runIf(MOUNTS_PROC).for([1, 2])("under hidepid=%i", (level) => {
    const asNobody = `setpriv --reuid ${NOBODY} --regid ${NOBODY} --clear-groups`;
    async function waitsIn(looks, pid) {
      const mount = `mount -t proc -o hidepid=${level} proc /proc && exec "$@"`;
      const count = [
        process.execPath,
        "--import",
        "tsx",
        join(import.meta.dirname, "count-waits.ts"),
        NOBODY,
        pid,
        looks,
      ];
      const { stdout } = await promisify(execFile)("unshare", ["--mount", "sh", "-c", mount, "sh", ...count]);
      return Number.parseInt(stdout, 10);
    }

    test("never waits while its shell goes from one command to the next", async () => {
      // The shell of a user who cannot write to the host's folder takes the place of one who can.
      const pid = await started(`busy${level}`, "sh", `cd /; exec ${asNobody} bash --norc -i -c '${BUSY}'`);
      await expect.poll(() => readIfThere(`/proc/${pid}/comm`)).toBe("bash\n");
      expect(await waitsIn(1500, pid)).toBe(0);
    });

    test("is taken to wait while a program that is left out has it", async () => {
      // The program keeps the right to be root again, which hides it as it does `sudo`.
      const hidden = "setpriv --reuid 0 --regid 0 --clear-groups sleep 600";
      const capable = "--inh-caps +setuid,+setgid --ambient-caps +setuid,+setgid";
      const pid = await started(
        `child${level}`,
        "sh",
        `cd /; exec ${asNobody} ${capable} bash --norc -i -c '${hidden}; :'`,
      );
      await expect.poll(() => waitsIn(20, pid)).toBe(19);
    });

    test("is taken to wait if its first process is left out", async () => {
      expect(await waitsIn(20, await started(`root${level}`, "sh", "sleep 600"))).toBe(19);
    });
  });
});
