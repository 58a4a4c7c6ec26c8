import { expect, test } from "vitest";
import { runProcess } from "../../src/platform/process/run.js";

const sh = (script, options) => runProcess(["sh", "-c", script], { timeoutMs: 60_000, ...options });

test("gives the output and the exit code", async () => {
  expect(await sh("cat; echo oops >&2; exit 3", { input: "é" })).toEqual({ code: 3, stdout: "é", stderr: "oops\n" });
});

test("a deadline, too much output and a missing program each have their error", async () => {
  await expect(sh("trap '' TERM; sleep 600", { timeoutMs: 50 })).rejects.toMatchObject({ code: "timeout" });
  await expect(sh("yes", { maxBytes: 1000 })).rejects.toMatchObject({ code: "limit_exceeded" });
  await expect(runProcess(["/no/such"], { timeoutMs: 1000 })).rejects.toMatchObject({ code: "program_not_found" });
});

test("does not wait for what the program left in the background", async () => {
  const { code, stdout } = await sh("sleep 600 & echo $!");
  process.kill(Number(stdout));
  expect(code).toBe(0);
});
