import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { runProcess } from "../../src/platform/process/run.js";

const sh = (script, options) => runProcess(["sh", "-c", script], { timeoutMs: 60_000, ...options });

describe.each([{ plain: false }, { plain: true }])("with %o", (how) => {
  test("gives the output and the exit code", async () => {
    const finished = await sh("cat; echo oops >&2; exit 3", { input: "é", ...how });
    expect(finished).toEqual({ code: 3, stdout: "é", stderr: "oops\n" });
    expect(await sh("cat; kill -9 $$", how)).toMatchObject({ code: null, stdout: "" });
    expect((await sh("head -c 3000000 /dev/zero", how)).stdout).toBe("\0".repeat(3_000_000));
  });

  test("a deadline, too much output and a missing program each have their error, and harm no later call", async () => {
    const late = sh("trap '' TERM; sleep 600", { timeoutMs: 50, ...how });
    await expect(late).rejects.toMatchObject({ code: "timeout" });
    await expect(sh("yes", { maxBytes: 1000, ...how })).rejects.toMatchObject({ code: "limit_exceeded" });
    const missing = runProcess(["/no/such"], { timeoutMs: 60_000, ...how });
    await expect(missing).rejects.toMatchObject({ code: "program_not_found" });
    expect(await sh("echo fine", how)).toEqual({ code: 0, stdout: "fine\n", stderr: "" });
  });

  test("any text stays an argument, a variable or input, also in calls made at once", async () => {
    const unit = fc.oneof(fc.constantFrom(..."'\"\\$`;%}-\n\r ~#"), fc.string({ unit: "grapheme", maxLength: 1 }));
    const text = fc.string({ unit }).filter((each) => !each.includes("\0"));
    const echo = async ([word, TEXT, input]) => {
      const argv = ["/bin/sh", "-c", 'printf "%s|%s|%s|" "$1" "$TEXT" "$OTHER"; cat', "sh", word];
      const { stdout } = await runProcess(argv, { timeoutMs: 60_000, env: { TEXT }, input, ...how });
      expect(stdout).toBe(`${word}|${TEXT}||${input}`);
    };
    await sh("true", { env: { OTHER: "of an earlier call", PATH: process.env.PATH }, ...how });
    await Promise.all(fc.sample(fc.tuple(text, text, text), 6).map(echo));
    await fc.assert(fc.asyncProperty(fc.tuple(text, text, text), echo), { numRuns: 40 });
  });
});

test("does not wait for what the program left in the background", async () => {
  const { code, stdout } = await sh("sleep 600 & echo $!");
  process.kill(Number(stdout));
  expect(code).toBe(0);
});
