import { spawn } from "node:child_process";
import { once } from "node:events";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { WorkerRpc } from "../../src/api/services.js";
import { packagePath } from "../../src/base/programs.js";
import { AttemptLost } from "../../src/clients/library/library.js";
import { itemTransitions } from "../support/calls.js";
import { Host } from "../support/host.js";
import { upStubs } from "../support/seats.js";
import { library } from "../workers/support.js";

const SEAT = "dev-main@shop";
let host;
let rig;

const create = async (body) => (await rig.queue.create({ destination: SEAT, body })).item.qitemId;
const verbs = async (id) => (await itemTransitions(host.client(), id)).map(({ verb }) => verb).join();
const forever = () => new Promise(() => {});

beforeAll(async () => {
  host = await Host.start();
  rig = library(host);
  await upStubs(host, "shop", [{ id: "main", runtime: "terminal" }]);
});
afterEach(() => rig.close());
afterAll(() => host?.destroy());

test("every item is handled once and within the concurrency, through the node's death", async () => {
  const made = await rig.queue.createMany(Array.from({ length: 600 }, (_, n) => ({ destination: SEAT, body: { n } })));
  const handled = [];
  let [active, most] = [0, 0];
  let crash;
  const handler = async ({ input }) => {
    most = Math.max(most, ++active);
    if (handled.push(input.n) === 100) crash = host.kill().then(() => host.start());
    await new Promise(setImmediate);
    active--;
    return input.n * 2;
  };
  const worker = await rig.work(SEAT, handler, { concurrency: 7 });
  await expect.poll(() => handled.length).toBe(600);
  await Promise.all([crash, worker.stop()]);
  expect([most, handled]).toEqual([7, made.map((_, n) => n)]);
  const items = await Promise.all(made.map(({ item }) => rig.queue.show(item.qitemId)));
  expect(items.map(({ result, attempt }) => [result, attempt])).toEqual(made.map((_, n) => [n * 2, 1]));
});

test("createMany keeps the order across batches and sources, and refuses a bad item alone", async () => {
  const wanted = Array.from({ length: 300 }, (_, n) => ({ destination: "human@host", id: `many-${n}`, body: "x" }));
  wanted[3].destination = "dev-nobody@nowhere";
  wanted[4].body = "x".repeat(3 * 2 ** 20);
  wanted[5] = { ...wanted[0], body: "other" };
  wanted[6] = wanted[0];
  wanted[7].source = SEAT;
  const made = await rig.queue.createMany(wanted);
  expect(made.slice(2, 7).map(({ code, item }) => code ?? item.qitemId)).toEqual([
    "many-2",
    "unknown_destination_rig",
    "limit_exceeded",
    "qitem_id_reuse",
    "many-0",
  ]);
  expect(made.slice(7, 9).map(({ item }) => item.sourceSession)).toEqual([
    `${SEAT}@${host.id}`,
    `human@host@${host.id}`,
  ]);
  const listed = await rig.queue.list({ destination: "human@host", limit: 1000 });
  expect(listed.map(({ qitemId }) => qitemId).reverse()).toEqual(wanted.toSpliced(3, 4).map(({ id }) => id));
});

test("a claim whose answer was lost is handed over again, and an answer may be repeated", async () => {
  const client = host.client({ seat: SEAT });
  const [first, second] = [await create("one"), await create("two")];
  const take = (more) => client.call(WorkerRpc.take, { holder: "me", leaseMs: 60_000, count: 1, ...more });
  await take();
  await take();
  expect((await take({ known: { claims: [{ id: first, attempt: 1 }] } })).items).toMatchObject([
    { qitemId: second, attempt: 1 },
  ]);
  for (const id of [first, second, second]) await client.call(WorkerRpc.finish, { id, attempt: 1, resultJson: "1" });
  expect(await verbs(second)).toBe("create,claim,done");
});

test("a frozen worker's item is offered again, and its late answer is refused", async () => {
  const script = `
    const { connect } = await import(${JSON.stringify(packagePath("dist", "lib", "library.js"))});
    const handler = () => (process.kill(process.pid, "SIGSTOP"), "late");
    const onRefused = (error) => (console.log(error.code), worker.stop());
    const worker = await connect().work("${SEAT}", handler, { leaseSec: 1, onRefused });`;
  const child = spawn(process.execPath, ["--input-type=module", "-e", script], { env: host.env });
  const id = await create("work");
  await expect.poll(() => verbs(id)).toBe("create,claim,retry");
  await rig.work(SEAT, async () => {
    child.kill("SIGCONT");
    const [said] = await Promise.all([child.stdout.toArray(), once(child, "exit")]);
    return said.join("");
  });
  expect(await rig.queue.closed(id)).toMatchObject({ state: "done", attempt: 2, result: "stale_attempt\n" });
});

test("an error fails an item, while silence and AttemptLost cost an attempt", async () => {
  const signals = [];
  const handler = ({ input, attempt, signal }) => {
    signals.push(signal);
    if (input === "bad") throw new Error("it is bad");
    if (attempt === 2) throw new AttemptLost("try later");
    return attempt === 1 ? forever() : undefined;
  };
  await rig.work(SEAT, handler, { heartbeatSec: 0.1 });
  expect(await rig.queue.closed(await create("flaky"))).toMatchObject({ state: "done", attempt: 3, result: null });
  expect(await rig.queue.closed(await create("bad"))).toMatchObject({ state: "failed", attempt: 1 });
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, false, false, false]);
});

test("closing gives the items in hand back, and bad arguments are refused", async () => {
  await rig.work(SEAT, forever);
  const id = await create("work");
  await expect.poll(() => verbs(id)).toBe("create,claim");
  await rig.close();
  expect(await verbs(id)).toBe("create,claim,unclaim");
  await expect(rig.work("dev-mian@shop", forever)).rejects.toMatchObject({ code: "unknown_destination_seat" });
  await expect(rig.work(SEAT, forever, { concurrency: 0 })).rejects.toMatchObject({ code: "invalid_argument" });
});
