import fc from "fast-check";
import { expect, test } from "vitest";
import { attempt, RigError } from "../../src/api/errors.js";
import { ITEM_STATES } from "../../src/api/vocabulary.js";
import { newItem } from "../../src/features/queue/new-item.js";
import { transition } from "../../src/features/queue/transitions.js";

const ACTORS = {
  owner: { seat: "dev-one@shop", host: "here" },
  namesake: { seat: "dev-one@shop", host: "there" },
  stranger: { seat: "dev-two@shop", host: "here" },
  source: { seat: "lead-main@hq", host: "there" },
  sourceNamesake: { seat: "lead-main@hq", host: "here" },
  sourceOperator: { seat: "human@host", host: "there" },
  otherOperator: { seat: "human@host", host: "elsewhere" },
  operator: { seat: "human@host", host: "here", operator: true },
};
const OPEN = ["pending", "in-progress", "blocked"];

const fresh = (rest = {}) =>
  newItem(
    { id: "q", source: ACTORS.source, to: ACTORS.owner, body: "work", tags: [], tier: "fast", quiet: false, ...rest },
    1,
    0,
  );

/** The rules as the manual states them, with none of the code under test. Gives the next model, or nothing for a refusal. */
function expected(model, who, change) {
  const open = OPEN.includes(model.state);
  const target = {
    claim: ["pending", "blocked"].includes(model.state) && "in-progress",
    unclaim: model.state === "in-progress" && "pending",
    block: open && "blocked",
    resolve: model.state === "blocked" && (model.claimed ? "in-progress" : "pending"),
    done: open && "done",
    handoff: open && "handed-off",
    update: open
      ? change.state !== "handed-off" && (change.state ?? model.state)
      : change.reopen &&
        model.state !== "handed-off" &&
        OPEN.includes(change.state ?? "pending") &&
        (change.state ?? "pending"),
  }[change.verb];
  if (!target) return undefined;
  const allowed =
    ["owner", "operator"].includes(who) || (["source", "sourceOperator"].includes(who) && target === "canceled");
  if (!allowed) return undefined;
  if (change.attempt !== undefined && !(model.claimed && change.attempt === model.attempt)) return undefined;
  if (change.verb === "update" && target === "done" && !change.closureReason) return undefined;
  const claiming = target === "in-progress" && !model.claimed;
  return {
    state: target,
    claimed: claiming || (model.claimed && target !== "pending"),
    attempt: model.attempt + Number(claiming),
    steps: model.steps + 1,
  };
}

const step = fc.tuple(
  fc.oneof(fc.constantFrom("owner", "operator"), fc.constantFrom(...Object.keys(ACTORS))),
  fc.record({
    verb: fc.constantFrom(
      "claim",
      "claim",
      "unclaim",
      "block",
      "resolve",
      "done",
      "handoff",
      "update",
      "update",
      "update",
    ),
    state: fc.option(fc.constantFrom(...ITEM_STATES), { nil: undefined, freq: 3 }),
    closureReason: fc.constantFrom(undefined, "no-follow-on", "escalation"),
    reopen: fc.boolean(),
    attempt: fc.constantFrom(undefined, undefined, undefined, 1, 2),
  }),
);

test("any sequence of verbs by anyone agrees with the model", () => {
  const reached = new Set();
  fc.assert(
    fc.property(fc.array(step, { maxLength: 40, size: "max" }), (steps) => {
      let item = fresh();
      let model = { state: "pending", claimed: false, attempt: 0, steps: 1 };
      for (const [who, drawn] of steps) {
        const change = {
          ...drawn,
          state: drawn.verb === "update" ? drawn.state : undefined,
          blockedOn: "human@host",
          closureTarget: "x",
        };
        const next = expected(model, who, change);
        const result = attempt(() => transition(item, change, ACTORS[who], 1000));
        expect(result instanceof RigError, JSON.stringify({ model, who, change })).toBe(next === undefined);
        if (!next) continue;
        reached.add(`${model.state} ${next.state}`);
        [item, model] = [result, next];
        expect({
          state: item.state,
          claimed: item.claimedBy !== null,
          attempt: item.attempt,
          steps: item.history.length,
        }).toEqual(model);
        expect(item.closedAt === null).toBe(OPEN.includes(item.state));
        expect(item.blockedOn !== null).toBe(item.state === "blocked");
        if (item.state === "in-progress") expect(item.dueAt).toBe(1000 + 30 * 60_000);
      }
    }),
    { numRuns: 2000 },
  );
  // From each open state to all eight, and from four closed states back to the three open ones.
  expect(reached.size).toBe(3 * 8 + 4 * 3);
});

test("of a pool's replicas, only the one that claimed an item can change it", () => {
  const replica = (number) => ({ seat: `dev-one-${number}@shop`, host: "here", pool: "dev-one@shop" });
  const claimed = transition(fresh(), { verb: "claim" }, replica(1), 0);
  expect(claimed.claimedBy).toBe("dev-one-1@shop");
  expect(attempt(() => transition(claimed, { verb: "claim" }, replica(2), 0))).toMatchObject({
    code: "qitem_not_claimable",
  });
  expect(attempt(() => transition(claimed, { verb: "done" }, replica(2), 0))).toMatchObject({
    code: "claim_destination_mismatch",
  });
});

test.each(["soon", "1", "01/02/2027", "2027-02-30T10:00Z", "2027-01-31"])(
  "the expiry %s is refused rather than guessed",
  (expiresAt) => {
    expect(attempt(() => fresh({ expiresAt }))).toMatchObject({ code: "invalid_argument" });
  },
);
