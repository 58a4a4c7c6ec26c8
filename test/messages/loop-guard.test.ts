import { afterAll, beforeAll, expect, test } from "vitest";
import { send } from "../support/calls.js";
import { arrival, bodyOf, inside, received, startLoggingHost, upStubs } from "../support/seats.js";

let a;
let b;

beforeAll(async () => {
  const env = { OPENRIG_LOOP_CHAIN_LENGTH: "7" };
  [a, b] = await Promise.all([startLoggingHost({ env }), startLoggingHost({ env })]);
  await a.link(b);
});
afterAll(() => Promise.all([a?.destroy(), b?.destroy()]));

test("three agents that answer every message, in a ring over two hosts, stop, and the operator is told", async () => {
  const passTo = (id, next) => ({
    id,
    command: [
      "sh",
      "-c",
      `printf '\\033[?2004h'; while read -r line; do case $line in *Reply:*) echo >> laps; rig send ${next} round >/dev/null;; esac; done`,
    ],
  });
  await upStubs(a, "ring", [passTo("x", "dev-y@ring"), passTo("y", `dev-z@ring@${b.id}`)]);
  await upStubs(b, "ring", [passTo("z", `dev-x@ring@${a.id}`)]);
  await a.json(["send", "dev-x@ring", "go"]);

  await expect
    .poll(() => b.json(["inbox"]))
    .toMatchObject([{ host: a.id, action: "rig outbox release", body: expect.stringContaining("dev-y@ring") }]);
  await expect
    .poll(() => b.json(["outbox", "--all-hosts"]))
    .toMatchObject([{ status: "held", reason: "loop guard: over 7 messages in a row between agents" }]);
  const delivered = async (host) =>
    (await host.json(["events", "--kind", "message.delivered"])).filter(({ data }) =>
      data.to.endsWith(`ring@${host.id}`),
    );
  expect((await delivered(a)).length + (await delivered(b)).length).toBe(8);

  await Promise.all([a.json(["down", "ring"]), b.json(["down", "ring"])]);
  expect(await a.json(["outbox", "release"])).toEqual({ released: 1 });
  expect((await a.json(["inbox"])).filter(({ kind }) => kind === "message")).toEqual([]);
});

test("past 30 sends a minute a seat's messages are held, also across a restart, and go in order when a person says so", async () => {
  await upStubs(a, "ear", ["one"]);
  const seat = await inside(a, "dev-talker@mouth");
  const client = a.client({ ...seat, batch: true });
  const bodies = Array.from({ length: 33 }, (_, index) => `word ${index}.`);
  const results = await Promise.all(bodies.slice(0, 32).map((body) => send(client, "dev-one@ear", body)));
  expect(results.map(({ reason }) => reason?.startsWith("loop guard") ?? false)).toEqual([
    ...Array(30).fill(false),
    true,
    true,
  ]);
  await arrival(a, "dev-one@ear", "word 29.");

  await a.stop();
  expect(await a.json(["send", "dev-one@ear", bodies[32]], seat)).toMatchObject({ status: "held" });
  expect(await a.refusal(["outbox", "release"], seat)).toMatchObject({ error: "unauthorized" });
  expect(received(a, "dev-one@ear")).toHaveLength(30);
  expect(await a.json(["outbox", "release"])).toEqual({ released: 3 });
  await expect.poll(() => received(a, "dev-one@ear").map(bodyOf)).toEqual(bodies);
  expect(await a.json(["send", "dev-one@ear", "free again"], seat)).toMatchObject({ status: "delivered" });
});
