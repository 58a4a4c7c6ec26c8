import { mkdirSync } from "node:fs";
import { afterEach, beforeEach, expect, test } from "vitest";
import { agentFolder, agentSocket } from "../../src/features/agents/folder.js";
import { openInbox } from "../../src/features/agents/inbox.js";
import { record } from "../../src/features/agents/journal.js";
import { Bench } from "./support.js";

// The test plays the agent's side of the journal and the inbox. `npm run test:agents` has the real ones play it.
const plan = { name: "dev-main@bench", runtime: "pi", startup: [] };
const message = { key: "key", shortId: "id", text: "hello", raw: false };
let bench: Bench;
let inbox: Awaited<ReturnType<typeof openInbox>>;
let posted: string[];
let seat: ReturnType<Bench["seat"]>;
const say = (entry) => record(agentFolder(bench.folder, plan.name), entry);

beforeEach(async () => {
  bench = new Bench();
  posted = [];
  mkdirSync(agentFolder(bench.folder, plan.name), { recursive: true });
  const socket = agentSocket(bench.folder, plan.name, "inbox");
  inbox = await openInbox(
    socket,
    (text) => posted.push(text),
    (command) => posted.push(command),
  );
  say({ inbox: socket, state: "running" });
  seat = bench.seat(plan);
  await seat.occupy(await bench.tmux.open({ name: plan.name, argv: ["cat"], cwd: bench.folder, env: {} }));
});

afterEach(async () => {
  inbox.close();
  await bench.destroy();
});

async function handOver() {
  const outcome = seat.deliver(message);
  await expect.poll(() => posted).toEqual(["hello"]);
  return { outcome };
}

test("a dialog holds a message back until it closes", async () => {
  say({ state: "needs_input" });
  expect(await seat.deliver(message)).toEqual({ status: "held", reason: "the agent is showing a dialog" });
  const outcome = bench.send(seat, "hello", message);
  say({ state: "idle" });
  await expect.poll(() => posted).toEqual(["hello"]);
  say({ prompt: "id" });
  expect(await outcome).toEqual({ status: "delivered" });
});

test("a node that stops between the handover and the receipt leaves the next to wait, not to send again", async () => {
  const { outcome } = await handOver();
  seat.abandon();
  await expect(outcome).rejects.toThrow("stopping");

  const next = bench.seat(plan);
  await next.occupy(seat.pane);
  expect(await next.wasDelivered("key")).toBe("no");
  const again = next.deliver(message);
  say({ prompt: "id" });
  expect([await again, await next.wasDelivered("key"), posted]).toEqual([{ status: "delivered" }, "yes", ["hello"]]);
});

test("an idle agent that gives no receipt leaves the message unconfirmed, with one copy", async () => {
  const { outcome } = await handOver();
  say({ state: "idle" });
  expect([(await outcome).status, posted]).toEqual(["unconfirmed", ["hello"]]);
});

test("a message that the agent refuses fails with its reason", async () => {
  const { outcome } = await handOver();
  say({ refused: { id: "id", reason: "too long" } });
  expect(await outcome).toEqual({ status: "failed", reason: "the agent refused it (too long)" });
});

test("a message waits for the next launch if the agent dies before it reads it", async () => {
  const { outcome } = await handOver();
  process.kill(seat.pane.row.pid, "SIGKILL");
  expect((await outcome).status).toBe("held");
});

test("a message is typed if nothing listens at the inbox", async () => {
  inbox.close();
  say({ state: "idle" });
  expect(await bench.send(seat, "typed instead")).toEqual({ status: "delivered" });
  expect(await seat.pane.capture(5)).toContain("typed instead");
});

test("an agent that takes commands is interrupted and compacted through its inbox, and the next node reads the result", async () => {
  say({ takesCommands: true });
  const interrupted = seat.control.interrupt();
  await expect.poll(() => posted).toEqual(["interrupt"]);
  say({ turn: { at: 1, outcome: "interrupted" }, state: "idle" });
  expect(await interrupted).toBe(true);
  const compacted = [seat.control.compact(), seat.control.compact()];
  await expect.poll(() => posted).toContain("compact");
  say({ reset: { at: 2, cause: "compacted" } });
  expect([await Promise.all(compacted), posted]).toEqual([
    [true, true],
    ["interrupt", "compact"],
  ]);

  const next = bench.seat(plan);
  await next.occupy(seat.pane);
  expect(await next.control.signals()).toMatchObject({ turn: { outcome: "interrupted" }, reset: { at: 2 } });
});

test("an agent that the last release started gets a key, since a command would crash its inbox", async () => {
  const interrupted = seat.control.interrupt();
  await expect.poll(() => seat.pane.capture(5)).toBe("^[");
  say({ state: "idle" });
  expect([await interrupted, posted]).toEqual([true, []]);
});
