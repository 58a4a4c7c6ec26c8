import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Command } from "@commander-js/extra-typings";
import { output, print } from "../output.js";
import { verb } from "../verb.js";

const SUMMARY = "Watch a team of stubs work a night on two throwaway hosts; it touches nothing of yours";

export function register(program: Command): void {
  verb(program, "demo", SUMMARY, ["rig demo"]).action(async (options) => {
    const [{ Narrator }, { tellStory }, { ThrowawayHost }] = await Promise.all([
      import("../demo/narrator.js"),
      import("../demo/story.js"),
      import("../demo/throwaway-host.js"),
    ]);
    const folder = mkdtempSync(join(tmpdir(), "rig-demo-"));
    const [laptop, server] = [new ThrowawayHost("laptop", folder), new ThrowawayHost("server", folder)];
    const lines: string[] = [];
    const interrupted = new AbortController();
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => interrupted.abort());
    process.stdout.removeAllListeners("error").on("error", () => interrupted.abort());
    try {
      const story = new Narrator(options.json ? (line) => lines.push(line) : print, interrupted.signal);
      await tellStory(story, laptop, server);
    } catch (error) {
      if (!interrupted.signal.aborted) throw error;
      process.exitCode = 1;
    } finally {
      await Promise.all([laptop.destroy(), server.destroy()]);
      rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
    }
    output(
      options,
      { ok: !interrupted.signal.aborted, lines },
      () => "\nBoth hosts are gone again. `rig --help` lists the commands.",
    );
  });
}
