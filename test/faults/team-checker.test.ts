import { expect, test } from "vitest";
import { check } from "./checker.js";
import { MOVER, POOL, replicaOn } from "./team.js";

const CALLER = "caller-team0@load";
const REPLICA = replicaOn(1);
const envelope = (body) =>
  `From: ${CALLER}@a\nTo: ${MOVER}\nSent: 01-02 06:25Z · msg x\n---\n${body}\n---\n↩ Reply: rig send ${CALLER}@a "..."`;
const step = (verb, state, actorSession, note, ts = "1") => ({ ts, verb, state, actorSession, note });

/** The home is a. Of two items from there, the replica on b finishes the first and holds the second. */
function goodRun() {
  const fromA = (op, token, order, more) => ({ op, token, order, seat: CALLER, host: "a", outcome: "ok", ...more });
  const onB = (op, token, id, more) => ({ op, token, id, seat: REPLICA, host: "b", outcome: "ok", ...more });
  const lent = (ts) => [
    step("create", "pending", `${CALLER}@a`),
    step("claim", "in-progress", `${REPLICA}@b`, undefined, ts),
    step("move", "in-progress", "rigmesh@host@a", "It went to b."),
  ];
  const item = (id, steps) => ({
    ...{ id, host: "b", destination: POOL, claimed_by: REPLICA },
    ...{ state: steps.at(-1).state, history: JSON.stringify(steps) },
  });
  const items = () => [item("i1", [...lent("2"), step("done", "done", `${REPLICA}@b`, "d1")]), item("i2", lent("3"))];
  const chat = ["p1", "p2"].map((id, cursor) => ({ id, cursor }));
  return {
    history: [],
    panes: {},
    files: { a: [], b: [] },
    tables: {
      a: { messages: [], items: items(), chat_lines: chat, merges: [{ id: "m1", entry: '{"state":"landed"}' }] },
      b: { messages: [], items: items() },
    },
    team: {
      history: [
        ...["i1", "i2"].map((token, order) => fromA("create", token, order, { to: { seat: POOL } })),
        onB("next", "n1", "i1", { attempt: 1 }),
        onB("done", "d1", "i1"),
        ...["p1", "p2"].map((token, order) => fromA("post", token, order)),
        ...["s1", "s2"].map((token, order) => fromA("send", token, order)),
        onB("merge", "g1", "m1", { path: "one.txt" }),
      ],
      home: "a",
      landings: ["m1"],
      paths: ["one.txt"],
      moverPanes: ["b"],
      moverGot: ["s1", "s2"].map(envelope),
    },
  };
}

/** Changes the history of an item on every host. */
function rewrite({ tables }, index, change) {
  for (const { items } of Object.values(tables)) {
    const steps = JSON.parse(items[index].history);
    change(steps);
    Object.assign(items[index], { history: JSON.stringify(steps), state: steps.at(-1).state });
  }
}

const entry = ({ team }, token, fields) =>
  Object.assign(
    team.history.find((one) => one.token === token),
    fields,
  );

test("a good run across hosts passes", () => {
  expect(check(goodRun())).toEqual([]);
});

test.each([
  ["owned: i2 lives on a and b", (run) => Object.assign(run.tables.a.items[1], { host: "a" })],
  ["kept: the item i2 is nowhere", (run) => run.tables.b.items.pop()],
  ["kept: the item i2 is nowhere", (run) => Object.assign(run.tables.b.items[1], { closure_reason: "moved" })],
  ["once: i2 exists, though", (run) => entry(run, "i2", { outcome: "refused", error: "no" })],
  ["kept: the copy of i1 on a", (run) => Object.assign(run.tables.a.items[0], { state: "in-progress" })],
  ["owned: i2 is in-progress on b", (run) => Object.assign(run.tables.b.items[1], { claimed_by: undefined })],
  ["kept: b lacks the file of i2", (run) => entry(run, "i2", { file: "abc/i2" })],
  ["kept: a lacks the answer's file of i1", (run) => entry(run, "d1", { file: "abc/d1" })],
  ["kept: n1 was given i1 without", (run) => entry(run, "n1", { lacks: "i1" })],
  ["ordered: i2 was taken before", (run) => rewrite(run, 1, (steps) => Object.assign(steps[1], { ts: "0" }))],
  ["kept: the done d1 was ok", (run) => rewrite(run, 0, (steps) => steps.pop())],
  ["once: the done d1 was refused", (run) => entry(run, "d1", { outcome: "refused", error: "no" })],
  ["kept: i2 is open after", (run) => run.team.history.push({ op: "update", id: "i2", token: "x", outcome: "ok" })],
  ["owned: claim 1 on i1 is not that of n1", (run) => entry(run, "n1", { host: "a" })],
  ["owned: two callers won", (run) => run.team.history.push(run.team.history[2])],
  ["owned: i2 had a claim while", (run) => rewrite(run, 1, (steps) => steps.push(steps[1]))],
  ["owned: i1 had a done while it was done", (run) => rewrite(run, 0, (steps) => steps.push(steps[3]))],
  ["owned: a moved i2 while it was on b", (run) => rewrite(run, 1, (steps) => steps.push(steps[2]))],
  ["did a done on i1", (run) => rewrite(run, 0, (steps) => Object.assign(steps[3], { actorSession: `${REPLICA}@a` }))],
  ["kept: i2 needed a reconcile", (run) => rewrite(run, 1, (steps) => steps.push(step("reconcile", "pending", "x@a")))],
  ["kept: p2 never reached the chatroom", (run) => run.tables.a.chat_lines.pop()],
  ["ordered: p1 reached the chatroom after", (run) => Object.assign(run.tables.a.chat_lines[0], { cursor: 9 })],
  [`once: s2 reached ${MOVER} twice`, (run) => run.team.moverGot.push(envelope("s2"))],
  [`kept: s1 never reached ${MOVER}`, (run) => run.team.moverGot.shift()],
  [`ordered: s1 reached ${MOVER} after`, (run) => run.team.moverGot.reverse()],
  [`placed: ${MOVER} runs on [b,a]`, (run) => run.team.moverPanes.push("a")],
  [`placed: ${MOVER} runs on []`, (run) => run.team.moverPanes.pop()],
  ["kept: the change m1 is nowhere", (run) => run.tables.a.merges.pop()],
  [
    "kept: the change m1 is returned",
    (run) => Object.assign(run.tables.a.merges[0], { entry: '{"state":"returned"}' }),
  ],
  ["landed: m1 is landed, and is on main 2 times", (run) => run.team.landings.push("m1")],
  ["landed: m1 is landed, and is on main 0 times", (run) => run.team.landings.pop()],
  ["landed: main lacks the file of m1", (run) => run.team.paths.pop()],
])("a bad run across hosts is caught (%s)", (violation, spoil) => {
  const run = goodRun();
  spoil(run);
  expect(check(run)).toContainEqual(expect.stringContaining(violation));
});
