import { expect, test } from "vitest";
import { check } from "./checker.js";

const CALLER = "caller-0@load";
const SEAT = "p-one@r";
const envelope = (body, from = `${CALLER}@a`) =>
  `From: ${from}\nTo: ${SEAT}\nSent: 01-02 06:25Z · msg x\n---\n${body}\n---\n↩ Reply: rig send ${from} "..."`;
const step = (verb, state, actorSession, note) => ({ verb, state, actorSession, note });

/** From the host a: two messages and two items for b. The seat there claims the first item and hands it back to a. */
function goodRun() {
  const to = { seat: SEAT, host: "b" };
  const fromA = (op, token, order) => ({ op, token, order, to, seat: CALLER, host: "a", outcome: "ok" });
  const onB = { seat: SEAT, host: "b", id: "i1", outcome: "ok" };
  const message = (id) => ({ id, status: "delivered", sender_seat: CALLER, sender_host: "a" });
  const item = (id, seq, steps, fields) => ({
    ...{ id, seq, host: "b", destination: SEAT, source_seat: CALLER, source_host: "a", chain: "[]" },
    ...{ state: steps.at(-1).state, history: JSON.stringify(steps), ...fields },
  });
  const created = step("create", "pending", `${CALLER}@a`);
  const tables = () => ({
    messages: [message("m1"), message("m2")],
    items: [
      item("i1", 1, [
        created,
        step("claim", "in-progress", `${SEAT}@b`, "c1"),
        step("handoff", "handed-off", `${SEAT}@b`, "h1"),
      ]),
      item("i2", 2, [created]),
      item("h1", 3, [created], { host: "a", source_seat: SEAT, source_host: "b", chain: '["i1"]' }),
    ],
  });
  return {
    history: [
      fromA("send", "m1", 1),
      fromA("send", "m2", 2),
      fromA("create", "i1", 3),
      fromA("create", "i2", 4),
      { ...onB, op: "claim", token: "c1", attempt: 1 },
      { ...onB, op: "handoff", token: "h1" },
    ],
    tables: { a: tables(), b: tables() },
    files: { a: [], b: [] },
    panes: {
      [`${SEAT}@a`]: [envelope("Queue handoff: h1 - check your queue.", `${SEAT}@b`)],
      [`${SEAT}@b`]: [envelope("m1"), envelope("m2"), envelope("Queue handoff: i2 - check your queue.\nAlso: i1")],
    },
  };
}

/** Changes the history of i1, on its host and in its copy. */
function rewrite({ tables }, change) {
  for (const { items } of Object.values(tables)) {
    const steps = JSON.parse(items[0].history);
    change(steps);
    Object.assign(items[0], { history: JSON.stringify(steps), state: steps.at(-1).state });
  }
}

/** Has m1 arrive with a file that b does not have. */
function attach(run) {
  run.history[0].file = "abc/m1";
  pane(run)[0] = pane(run)[0].replace("↩", "Attached: /home/attachments/abc/m1\n↩");
}

const pane = (run) => run.panes[`${SEAT}@b`];
const refused = { outcome: "refused", error: "qitem_not_claimable" };

test("a good run passes", () => {
  expect(check(goodRun())).toEqual([]);
});

test.each([
  ["kept: m1 never reached", (run) => pane(run).shift()],
  ["kept: m1 is not stored", (run) => run.tables.a.messages.shift()],
  ["kept: b has not got m1", (run) => run.tables.b.messages.shift()],
  ["kept: m1 is unconfirmed", (run) => Object.assign(run.tables.a.messages[0], { status: "unconfirmed" })],
  ["kept: m1 is canceled", (run) => Object.assign(run.tables.a.messages[0], { status: "canceled" })],
  ["kept: the item i2 is nowhere", (run) => run.tables.b.items.splice(1, 1)],
  ["kept: the copy of i1", (run) => Object.assign(run.tables.a.items[0], { state: "pending" })],
  ["kept: the claim c1 is not in", (run) => rewrite(run, (steps) => steps.splice(1, 1))],
  ["kept: claim 2 on i1 is lost", (run) => run.history.push({ op: "next", id: "i1", attempt: 2, outcome: "ok" })],
  ["kept: i2 is pending after", (run) => run.history.push({ op: "update", id: "i2", token: "x", outcome: "ok" })],
  ["kept: p-one@r@b has 2 items and was nudged for 0", (run) => pane(run).pop()],
  ["kept: x broke the node", (run) => run.history.push({ token: "x", outcome: "refused", error: "internal: a bug" })],
  ["once: m2 is delivered, and reached", (run) => pane(run).push(envelope("m2"))],
  ["once: m1 is delivered, and reached", (run) => run.panes[`${SEAT}@a`].push(envelope("m1"))],
  ["once: m1 is delivered, and reached", (run) => Object.assign(run.history[0], refused)],
  ["once: p-one@r@b got something", (run) => pane(run).push(envelope("m2").slice(0, 60))],
  ["once: m1 is stored twice", (run) => run.tables.b.messages.push(run.tables.b.messages[0])],
  ["once: i2 lives on two hosts", (run) => Object.assign(run.tables.a.items[1], { host: "a" })],
  ["once: i2 exists, though", (run) => Object.assign(run.history[3], refused)],
  ["once: c1 was refused, yet", (run) => Object.assign(run.history[4], refused)],
  ["once: the claim c1 happened twice", (run) => rewrite(run, (steps) => steps.splice(1, 0, steps[1]))],
  ["once: p-one@r@b was nudged twice", (run) => pane(run).push(pane(run).at(-1))],
  ["kept: m1 reached p-one@r@b with the files []", (run) => Object.assign(run.history[0], { file: "abc/m1" })],
  ["kept: p-one@r@b was told of abc/m1", attach],
  ["kept: i2 has the files []", (run) => Object.assign(run.history[3], { file: "abc/i2" })],
  ["kept: b lacks the file of i2", (run) => Object.assign(run.history[3], { file: "abc/i2" })],
  ["kept: i2 is pending without its files", (run) => Object.assign(run.tables.b.items[1], { fetching: true })],
  ["ordered: i1 was worked on before", (run) => Object.assign(run.history[2], { file: "abc/i1" })],
  [
    "kept: a lacks the answer's file of i1",
    (run) => {
      rewrite(run, (steps) => steps.splice(2, 1, step("done", "done", `${SEAT}@b`, "h1")));
      run.history[5].file = "abc/h1";
    },
  ],
  ["ordered: m1 reached", (run) => pane(run).reverse()],
  ["ordered: the items from", (run) => Object.assign(run.tables.b.items[0], { seq: 9 })],
  ["owned: two callers won", (run) => run.history.push({ op: "next", id: "i1", attempt: 1, outcome: "ok" })],
  ["owned: i1 is handed-off with 0", (run) => run.tables.a.items.pop()],
  ["owned: i1 is in-progress with 1", (run) => rewrite(run, (steps) => steps.push(step("return", "in-progress")))],
  ["owned: i1 had a claim while", (run) => rewrite(run, (steps) => steps.splice(2, 0, step("claim", "in-progress")))],
  [
    "owned: p-one@r@a did a claim",
    (run) => rewrite(run, ([, claim]) => Object.assign(claim, { actorSession: `${SEAT}@a` })),
  ],
  ["signed: m1 is from", (run) => pane(run).splice(0, 1, envelope("m1", `${CALLER}@b`))],
  ["signed: b has m1 as from", (run) => Object.assign(run.tables.b.messages[0], { sender_host: "b" })],
  ["signed: i2 names", (run) => Object.assign(run.tables.b.items[1], { source_host: "b" })],
  ["signed: the claim c1 is put down", (run) => Object.assign(run.history[4], { host: "a" })],
  ["signed: the nudge for h1", (run) => Object.assign(run.history[5], { host: "a" })],
])("a bad run is caught (%s)", (violation, spoil) => {
  const run = goodRun();
  spoil(run);
  expect(check(run)).toContainEqual(expect.stringContaining(violation));
});
