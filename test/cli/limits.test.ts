import postgres from "postgres";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { LIMITS } from "../../src/api/limits.js";
import { rigFile } from "../seats/support.js";
import { Host } from "../support/host.js";
import { upStubs } from "../support/seats.js";

const OVER = { error: "limit_exceeded" };
const CREATE = ["queue", "create", "--destination", "dev-main@shop", "--no-nudge"];

let host;
beforeAll(async () => {
  host = await Host.start({ env: { NODE_OPTIONS: "--max-old-space-size=256" } });
  await upStubs(host, "shop", ["main"]);
});
afterAll(() => host.destroy());

/** `command(size)` gives arguments and stdin. It must be refused one past `limit`, and taken at it. */
async function boundary(limit, command, refusal = OVER) {
  const [over, at] = [command(limit + 1), command(limit)];
  expect(await host.refusal(over[0], { input: over[1] })).toMatchObject(refusal);
  return host.json(at[0], { input: at[1] });
}

test("a body and a result hold 1 MiB, counted in bytes", async () => {
  const text = (bytes) => `é${"x".repeat(bytes - 2)}`;
  const item = await boundary(LIMITS.bodyBytes, (size) => [[...CREATE, "--body-file", "-"], text(size)]);
  const done = await boundary(LIMITS.bodyBytes, (size) => [
    ["queue", "done", item.qitemId, "--result", "-"],
    `"${text(size - 2)}"`,
  ]);
  expect([done.body.length, done.result.length]).toEqual([LIMITS.bodyBytes - 1, LIMITS.bodyBytes - 3]);
});

test("a name holds 128 characters", async () => {
  const sender = (size) => `${"a".repeat(size - 2)}@b`;
  const item = await boundary(LIMITS.nameLength, (size) => [[...CREATE, "--body", "x", "--source", sender(size)]]);
  expect(item.sourceSession).toBe(`${sender(LIMITS.nameLength)}@${host.id}`);
});

test("a file holds 1 MiB, and a host 1,000 seats", async () => {
  const file = (replicas, size = 0) =>
    host.write(
      `${replicas}-${size}.yaml`,
      `${rigFile("many", [{ id: "a", runtime: "stub", replicas }])}\n#`.padEnd(size),
    );
  await boundary(LIMITS.fileBytes, (size) => [["validate", file(1, size)]], {
    message: expect.stringContaining("limit of 1 MiB"),
  });
  const plan = await boundary(LIMITS.seatsPerHost - 1, (replicas) => [["up", file(replicas), "--plan"]]);
  expect(plan.seats).toHaveLength(LIMITS.seatsPerHost - 1);
});

test.runIf(process.env.RIG_TEST_POSTGRES)("a million records wait for one peer, and no more", async () => {
  const peer = await Host.start();
  onTestFinished(() => peer.destroy());
  await host.link(peer);
  await Promise.all([peer.stop(), host.stop()]);
  const sql = postgres(host.env.OPENRIG_DATABASE_URL);
  await sql`insert into rigmesh.outbox (seq, peer, kind, subject, created_at, size, body)
    select -n, ${peer.id}, 'filler', '', 0, 0, ''
    from generate_series(1, ${LIMITS.recordsPerPeer - 1} - (select count(*) from rigmesh.outbox)) n`;
  await sql.end();

  const far = `dev-main@far@${peer.id}`;
  expect(await host.json(["send", far, "the last"])).toMatchObject({ status: "queued" });
  expect(await host.refusal(["send", far, "one more"])).toMatchObject({ ...OVER, limit: LIMITS.recordsPerPeer });
  expect(await host.refusal(["queue", "create", "--destination", far, "--body", "x"])).toMatchObject(OVER);
  expect(await host.json(["send", "dev-main@shop", "this host goes on"])).toMatchObject({ ok: true });
});
