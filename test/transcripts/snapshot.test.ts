import { mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { MIB } from "../../src/api/limits.js";
import { TranscriptFiles } from "../../src/features/transcripts/files.js";
import { plainLines } from "../../src/features/transcripts/recent-output.js";
import { BREAK, departed } from "../../src/features/transcripts/snapshot.js";

/** A pane of 10 rows that keeps its last `kept` lines. */
function snapshotOf(printed, kept) {
  const lines = printed.slice(-kept);
  return { launchId: "one", settled: Math.max(0, lines.length - 10), lines };
}

test("what has left the pane and what is in it make up all that was printed, once", () => {
  const burst = fc.array(fc.boolean(), { maxLength: 60, size: "max" });
  fc.assert(
    fc.property(fc.array(burst, { maxLength: 30, size: "max" }), (bursts) => {
      const [printed, log] = [[], []];
      let before = snapshotOf(printed, 100);
      for (const blanks of bursts) {
        for (const blank of blanks) printed.push(blank && printed.length % 3 ? "" : `line ${printed.length}`);
        const after = snapshotOf(printed, 100);
        log.push(...departed(before, after));
        before = after;
      }
      expect([...log, ...before.lines]).toEqual(printed);
    }),
  );
});

test("a redrawn screen leaves nothing behind, and a cleared history is kept", () => {
  const history = Array.from({ length: 30 }, (_, n) => `line ${n}`);
  const before = snapshotOf([...history, "thinking."], 100);
  expect(departed(before, snapshotOf([...history, "thinking..."], 100))).toEqual([]);
  expect(departed(before, snapshotOf(["$"], 100))).toEqual([...before.lines, BREAK]);
});

test("output is rebuilt without its colours, titles and corrections", () => {
  const output = String.raw`\033]2;a {"b"}\007$ lx\010\033[Ks\015\012\033[?1049hpager\012\033[?1049lloading\015\033[K\033[32ma\134b\033[0m\015\012`;
  expect(plainLines(output)).toEqual(["$ ls", "a\\b"]);
});

test("the files stay bounded, and keep the newest lines", async () => {
  const home = mkdtempSync(join(tmpdir(), "rig-"));
  onTestFinished(() => rmSync(home, { recursive: true }));
  const files = new TranscriptFiles(home, "dev-a@r");
  for (let launch = 0; launch < 20; launch++) {
    await files.save({ launchId: `${launch}`, settled: 0, lines: [`launch ${launch}`, "x".repeat(MIB / 2)] });
  }
  const folder = join(home, "transcripts", "dev-a@r");
  expect(readdirSync(folder).reduce((sum, file) => sum + statSync(join(folder, file)).size, 0)).toBeLessThan(5 * MIB);
  const kept = (await files.read()).filter((line) => line.startsWith("launch"));
  expect(kept.slice(-5)).toEqual([15, 16, 17, 18, 19].map((launch) => `launch ${launch}`));
});
