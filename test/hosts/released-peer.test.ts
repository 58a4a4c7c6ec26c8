import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { linkThroughProxies } from "../faults/proxy.js";
import { agree, ONE, shop, TWO } from "../queue/pair.js";
import { arrival } from "../support/seats.js";
import { buildRelease, RELEASE_IS_KNOWN } from "../upgrade/release.js";

describe.skipIf(!RELEASE_IS_KNOWN)("with a peer on the release", () => {
  let old;
  let now;
  beforeAll(async () => {
    const program = join(await buildRelease(), "dist", "bin", "rig.cjs");
    [old, now] = await Promise.all([shop("old", { program }), shop("now")]);
    await old.link(now);
  }, 600_000);
  afterAll(() => Promise.all([old?.destroy(), now?.destroy()]));

  test("messages, items, notes and cancels work both ways, also after either restarts", async () => {
    for (const [from, to] of [
      [old, now],
      [now, old],
    ]) {
      const [done, canceled, text] = ["done", "canceled", "text"].map((name) => `${name}-from-${from.id}`);
      expect(await from.send(text, ONE, to.id)).toMatchObject({ status: "delivered" });
      for (const id of [done, canceled]) await from.create(id, `${TWO}@${to.id}`);
      await from.stop();
      await to.change(done, "claim");
      await to.change(done, "update", { note: "half way" });
      await from.start();
      await agree(from, to, done);
      await to.change(done, "done", { resultJson: "[1]" });
      await arrival(from, ONE, `${done} is done`);
      await from.cancel(canceled);
      await agree(from, to, done, canceled);
      expect((await to.show(canceled)).state).toBe("canceled");
    }
  });

  test("files are never dropped in silence", async () => {
    const attach = ["--attach", now.write("note.txt", "text")];
    const mismatch = { error: "protocol_mismatch" };
    expect(await now.refusal(["send", `${ONE}@old`, "see the note", ...attach])).toMatchObject(mismatch);
    const create = ["queue", "create", "--destination", TWO, "--host", "old", "--body", "see the note"];
    expect(await now.refusal([...create, ...attach])).toMatchObject(mismatch);

    await now.create("theirs", `${TWO}@old`);
    expect(await now.refusal(["queue", "done", "theirs", ...attach])).toMatchObject(mismatch);
    await old.create("ours", `${ONE}@now`);
    await now.json(["queue", "done", "ours", ...attach]);
    expect(await arrival(now, ONE, "ours were not sent")).toContain("too old");
    await old.reaches("ours", "done");
  });

  test("it is not taken for a relay, and work waits for the direct link", async () => {
    const far = await shop("far");
    onTestFinished(() => far.destroy());
    const [way] = await Promise.all([linkThroughProxies(far, now), far.link(old)]);
    onTestFinished(() => way.close());
    await way.cut();
    await now.create("around", `${TWO}@far`);
    const { code, stdout } = await now.rig(["host", "doctor", "far"]);
    expect([code, stdout]).toEqual([1, expect.not.stringContaining("via")]);
    expect(await now.send("still-linked", ONE, "old")).toMatchObject({ status: "delivered" });
    await way.heal();
    await far.reaches("around", "pending");
  });

  test("a result that only the release takes fails the copy, and does not hold up the link", async () => {
    await now.create("deep", `${TWO}@old`);
    await old.change("deep", "done", { resultJson: "[".repeat(20_000) + "]".repeat(20_000) });
    expect(await arrival(now, ONE, "deep is failed")).toContain("256 levels");
    await old.drained();
  });
});
