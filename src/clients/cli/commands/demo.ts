import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Command } from "@commander-js/extra-typings";
import { output, print } from "../output.js";
import { verb } from "../verb.js";

export function register(program: Command): void {
  verb(program, "demo", "Watch two throwaway hosts exchange work; it touches nothing of yours", ["rig demo"]).action(
    async (options) => {
      const [{ tellStory }, { ThrowawayHost }] = await Promise.all([
        import("../demo/story.js"),
        import("../demo/throwaway-host.js"),
      ]);
      const folder = mkdtempSync(join(tmpdir(), "rig-demo-"));
      const token = randomBytes(24).toString("hex");
      const [a, b] = [new ThrowawayHost("laptop", folder, token), new ThrowawayHost("server", folder, token)];
      const lines: string[] = [];
      // An interruption ends the story at its next line, so that the hosts are still cleaned up.
      const interrupted = new AbortController();
      for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => interrupted.abort());
      process.stdout.removeAllListeners("error").on("error", () => interrupted.abort());
      try {
        await tellStory(a, b, (line) => {
          interrupted.signal.throwIfAborted();
          if (options.json) lines.push(line);
          else print(line);
        });
      } catch (error) {
        if (!interrupted.signal.aborted) throw error;
        process.exitCode = 1;
      } finally {
        await Promise.all([a.destroy(), b.destroy()]);
        rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
      }
      output(
        options,
        { ok: !interrupted.signal.aborted, lines },
        () => "\nBoth hosts are gone again. `rig --help` lists the commands.",
      );
    },
  );
}
