import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Host } from "../support/host.js";

const FAILING_SIGNATURES = "[commit]\ngpgsign = true\n[gpg]\nprogram = false\n";

test("the demo lands a change through a limit and a prompt, and leaves nothing behind", {
  timeout: 180_000,
}, async () => {
  const host = await Host.create({ database: "fresh" });
  const scratch = join(host.folder, "tmp");
  mkdirSync(scratch);
  host.write(".gitconfig", FAILING_SIGNATURES);
  try {
    const { ok, lines } = await host.json(["demo"], { env: { TMPDIR: scratch, GIT_DIR: join(host.folder, "mine") } });
    const text = lines.join("\n");
    expect(ok).toBe(true);
    expect(text).toMatch(/│ From: orch-main@rig-a@laptop.*│ ping.*│ From: dev-main@rig-b@server.*│ pong/s);
    expect(text).toMatch(/dev-impl@shop +server +stub +fresh.*dev-ios@shop +laptop +stub +fresh/s);
    expect(text).toMatch(/rig daemon stop.*npm install csv.*rig answer dev-impl@shop allow.*landed/s);
    expect(text).toMatch(/rig digest.*1 usage limit.*csv-export is done.*git log.*Work on csv-export/s);
    expect([readdirSync(scratch), readdirSync(host.home)]).toEqual([[], []]);
  } finally {
    await host.destroy();
  }
});
