import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { mintItemId, mintMessageId } from "../../src/api/ids.js";
import { changeItem, createItem, listItems, nextItems, send, showItem } from "../support/calls.js";
import { DATABASES } from "../support/host.js";
import { arrival, as, bodyOf, received, startLoggingHost, upStubs } from "../support/seats.js";

const [ONE, TWO, LEAD] = ["dev-one@shop", "dev-two@shop", "dev-lead@shop"];

describe.each(DATABASES)("the queue on the %s database", (database) => {
  let host;
  let client;
  const queue = (args, seat) => host.json(["queue", ...args], as(seat));
  const refusal = async (args, seat) => (await host.refusal(["queue", ...args], as(seat))).error;
  const create = async (rest = {}) =>
    (await createItem(client, { destination: ONE, body: "work", source: LEAD, ...rest })).item.qitemId;

  beforeAll(async () => {
    host = await startLoggingHost({ database });
    client = host.client({ batch: true });
    await upStubs(host, "shop", ["one", "two", "lead"]);
    await upStubs(host, "nap", ["one", "two", "bulk", "big"]);
    await host.json(["down", "nap"]);
  });
  afterAll(() => host?.destroy());

  test("an item has every field, unset ones null, and a pipe gets JSON without asking", async () => {
    const { stdout } = await host.rig(
      ["queue", "create", "--destination", TWO, "--body-file", "-", "--tags", "a, b", "--tier", "fast"],
      { input: "line\n" },
    );
    const unset =
      "change notBefore wakeAt progress summary result resultSchema taskId blockedOn handedOffTo handedOffFrom closureReason closureTarget closureRequiredAt claimedAt claimedBy expiresAt";
    expect(JSON.parse(stdout)).toEqual({
      ...Object.fromEntries(unset.split(" ").map((field) => [field, null])),
      after: [],
      attachments: [],
      qitemId: expect.stringMatching(/^qitem-/),
      tsCreated: expect.stringMatching(/Z$/),
      tsUpdated: expect.stringMatching(/Z$/),
      sourceSession: `human@host@${host.id}`,
      destinationSession: TWO,
      host: host.id,
      state: "pending",
      priority: "routine",
      tier: "fast",
      tags: ["a", "b"],
      body: "line\n",
      chainOfRecord: [],
      attempt: 0,
    });
    expect((await host.json(["ps", "--nodes", "--rig", "shop"])).map((seat) => seat.pendingWorkCount)).toEqual([
      0, 1, 0,
    ]);
    const claimed = await queue(["next"], TWO);
    expect(Date.parse(claimed.closureRequiredAt) - Date.parse(claimed.claimedAt)).toBe(30 * 60_000);
    expect([await queue(["overdue"]), await queue(["next"], TWO)]).toEqual([[], null]);
  });

  test("bad input is refused with the valid choices", async () => {
    const base = ["queue", "create", "--body", "x", "--destination"];
    expect(await host.refusal([...base, ONE, "--priority", "banana"])).toMatchObject({
      hint: "Use one of: critical, urgent, routine.",
    });
    expect(await host.refusal([...base, "dev-oen@shop"])).toMatchObject({
      error: "unknown_destination_seat",
      choices: [ONE],
    });
    expect(await refusal(["show", "qitem-none"])).toBe("qitem_not_found");
    await expect(create({ body: "x".repeat(1024 * 1024 + 1) })).rejects.toMatchObject({ code: "limit_exceeded" });
  });

  test("a life: only its owner works on it, its source hears of the end, and the history has it all", async () => {
    const id = await create({ summary: "Mend the till" });
    expect(await refusal(["claim", id], TWO)).toBe("claim_destination_mismatch");
    await queue(["claim", id], ONE);
    expect(await refusal(["claim", id], ONE)).toBe("qitem_not_claimable");
    for (const seat of [TWO, LEAD]) expect(await refusal(["done", id], seat)).toBe("claim_destination_mismatch");
    expect(await refusal(["update", id, "--state", "done"], ONE)).toBe("missing_closure_reason");
    expect(await refusal(["done", id, "--result", "not json"], ONE)).toBe("invalid_argument");
    expect(await queue(["done", id, "--result", '{"ok":1}', "--note", "easy"], ONE)).toMatchObject({
      closureReason: "no-follow-on",
      result: { ok: 1 },
    });
    expect(await refusal(["update", id, "--state", "pending"], ONE)).toBe("qitem_already_terminal");
    expect(await arrival(host, LEAD, `${id} is done`)).toContain(`From: ${ONE}@${host.id}\n`);
    await queue(["update", id, "--reopen"]);
    await queue(["update", id, "--state", "canceled"], LEAD);
    expect(
      (await queue(["transitions", id])).map(({ state, actorSession, note }) => [
        state,
        actorSession.split("@")[0],
        note,
      ]),
    ).toEqual([
      ["pending", "dev-lead", null],
      ["in-progress", "dev-one", null],
      ["done", "dev-one", "easy"],
      ["pending", "human", null],
      ["canceled", "dev-lead", null],
    ]);
    const events = await host.json(["events", "--subject", id]);
    expect(events.map(({ kind }) => kind)).toEqual(
      ["created", "in-progress", "done", "pending", "canceled"].map((what) => `queue.${what}`),
    );
    expect(await host.json(["events", "--subject", id, "--after", String(events[3].cursor)])).toEqual([events[4]]);
  });

  test("of 20 claims at once one wins, and an attempt that was superseded cannot finish", async () => {
    const id = await create();
    const claims = await Promise.allSettled(
      Array.from({ length: 20 }, () => changeItem(client, id, { verb: "claim" }, { source: ONE })),
    );
    expect(claims.filter(({ status }) => status === "fulfilled")).toMatchObject([{ value: { attempt: 1 } }]);
    await queue(["unclaim", id]);
    await queue(["claim", id], ONE);
    expect(await refusal(["done", id, "--attempt", "1"], ONE)).toBe("stale_attempt");
    expect(await queue(["done", id, "--attempt", "2"], ONE)).toMatchObject({ state: "done" });
  });

  test("values and text come back exactly", async () => {
    for (const value of ["123", "true", null, [], "a\0b", "\ud800", { "\0": [1.5] }]) {
      const text = `\ufeff${JSON.stringify(value)}\0 \\u0000 '"\r\n`;
      const id = await create({ body: text, summary: text, tags: [text], nudge: false });
      await changeItem(client, id, { verb: "done", resultJson: JSON.stringify(value), note: text });
      expect(await showItem(client, id)).toMatchObject({ body: text, summary: text, tags: [text], result: value });
    }
  });

  test("the same id gives the stored item, and is refused with other content", async () => {
    const twice = await Promise.all([
      create({ id: "job-1", destination: TWO }),
      create({ id: "job-1", destination: TWO }),
    ]);
    expect(twice).toEqual(["job-1", "job-1"]);
    await expect(create({ id: "job-1", destination: TWO, body: "other" })).rejects.toMatchObject({
      code: "qitem_id_reuse",
    });
    await arrival(host, TWO, "job-1");
  });

  test("so does a minted id, among new ones in one commit, and once its seat has gone", async () => {
    await upStubs(host, "brief", ["one"]);
    const destination = "dev-one@brief";
    const ids = Array.from({ length: 6 }, mintItemId);
    const first = await createItem(client, { id: ids[3], destination, body: "work" });
    const answers = await Promise.all(ids.map((id) => createItem(client, { id, destination, body: "work" })));
    expect(answers[3].item).toEqual(first.item);
    const created = await host.json(["events", "--kind", "queue.created", "--limit", "6"]);
    expect(created.map(({ subject }) => subject)).toEqual([ids[3], ...ids.toSpliced(3, 1)]);
    await expect(create({ id: ids[0], destination, body: "other" })).rejects.toMatchObject({ code: "qitem_id_reuse" });

    const message = { id: mintMessageId(), verify: true };
    await send(client, destination, "only once", message);
    expect(await send(client, destination, "only once", message)).toMatchObject({ status: "delivered" });
    await expect(send(client, destination, "other", message)).rejects.toMatchObject({ code: "message_id_reuse" });
    expect(received(host, destination).filter((text) => text.includes("only once"))).toHaveLength(1);

    await Promise.all(ids.map((id) => changeItem(client, id, { verb: "update", state: "canceled" })));
    await host.json(["down", "brief", "--delete"]);
    expect((await createItem(client, { id: ids[0], destination, body: "work" })).item.state).toBe("canceled");
    expect(await send(client, destination, "only once", message)).toMatchObject({ status: "delivered" });
  });

  test("next takes the most urgent and then the oldest, and waits for work", async () => {
    const destination = "dev-two@nap";
    const waiting = nextItems(client, { waitMs: 60_000 }, { source: destination });
    const first = await create({ destination });
    expect(await waiting).toMatchObject([{ qitemId: first, state: "in-progress" }]);
    for (const [body, priority] of [
      ["r1", "routine"],
      ["u1", "urgent"],
      ["c", "critical"],
      ["u2", "urgent"],
      ["r2", "routine"],
    ])
      await create({ destination, body, priority });
    expect((await nextItems(client, { count: 9 }, { source: destination })).map(({ body }) => body)).toEqual([
      "c",
      "u1",
      "u2",
      "r1",
      "r2",
    ]);
  });

  test("closing a blocker or resolving wakes the owner; a circle is refused", async () => {
    const [id, blocker] = [await create(), await create()];
    await queue(["claim", id], ONE);
    expect(await queue(["block", id, "--on", blocker], ONE)).toMatchObject({ state: "blocked", blockedOn: blocker });
    expect(await refusal(["block", blocker, "--on", id], ONE)).toBe("invalid_transition");
    expect(await refusal(["block", blocker, "--on", "the weather"], ONE)).toBe("qitem_not_found");
    await queue(["done", blocker], ONE);
    await arrival(host, ONE, `${id} is no longer blocked - check your queue. Note: ${blocker} is done.`);

    await queue(["block", id, "--on", "human@host", "--note", "Which region?"], ONE);
    expect(await host.json(["inbox"])).toContainEqual(
      expect.objectContaining({ subject: id, kind: "item", body: "work\nWhich region?" }),
    );
    expect(await queue(["resolve", id, "--decision", "eu-west"])).toMatchObject({
      state: "in-progress",
      blockedOn: null,
      attempt: 1,
    });
    await arrival(host, ONE, "Note: eu-west");
  });

  test("a handoff closes the item and makes its successor, or does neither", async () => {
    const id = await create({ priority: "urgent" });
    expect(await refusal(["handoff", id, "--to", "dev-nope@shop"], ONE)).toBe("unknown_destination_seat");
    const first = await queue(["handoff", id, "--to", TWO, "--summary", "Review"], ONE);
    expect(first).toMatchObject({
      closed: { state: "handed-off", handedOffTo: TWO, closureReason: "handed_off_to" },
      created: {
        state: "pending",
        sourceSession: `${ONE}@${host.id}`,
        handedOffFrom: id,
        priority: "urgent",
        body: "work",
        summary: "Review",
      },
    });
    expect(await refusal(["update", id, "--reopen"])).toBe("qitem_already_terminal");
    const second = await queue(["handoff-and-complete", first.created.qitemId, "--to", LEAD, "--body", "Ship"], TWO);
    expect(second).toMatchObject({
      closed: { state: "done" },
      created: { chainOfRecord: [id, first.created.qitemId], body: "Ship" },
    });
  });

  test("a pending item expires, and its source is told", async () => {
    const id = await create({ expiresAt: new Date(Date.now() + 200).toISOString() });
    await arrival(host, LEAD, `${id} is canceled (expired)`);
  });

  test("next passes over items that have expired, and an item's notes are bounded", async () => {
    const destination = "dev-two@nap";
    await Promise.all(
      Array.from({ length: 500 }, () => create({ destination, expiresAt: "2020-01-01T00:00Z", nudge: false })),
    );
    const id = await create({ destination });
    expect(await nextItems(client, {}, { source: destination })).toMatchObject([{ qitemId: id }]);
    const note = () => changeItem(client, id, { verb: "update", note: "n".repeat(16_384) });
    await Promise.all(Array.from({ length: 64 }, note));
    await expect(note()).rejects.toMatchObject({ code: "limit_exceeded" });
    expect(await changeItem(client, id, { verb: "done" })).toMatchObject({ state: "done" });
  });

  test("a line's 64-bit numbers keep their digits", async () => {
    const input = '{"destination": "dev-two@nap", "id": 12345678901234567891, "body": "x"}';
    expect((await host.json(["queue", "create", "--from-file", "-"], { input })).ids).toEqual(["12345678901234567891"]);
  });

  test("nudges that wait for one seat merge into one", async () => {
    const ids = [];
    for (const summary of ["a", "b", "c"]) ids.push(await create({ destination: "dev-one@nap", summary }));
    await host.json(["up", "nap"]);
    await host.json(["send", "dev-one@nap", "end", "--verify"]);
    await expect
      .poll(() => received(host, "dev-one@nap").map(bodyOf))
      .toEqual([`Queue handoff: ${ids[2]} - check your queue. Summary: c\nAlso: ${ids[0]}, ${ids[1]}`, "end"]);
  });

  test("--from-file streams in order and names each bad line; --limit pages without a cap", async () => {
    const destination = "dev-bulk@nap";
    const lines = Array.from({ length: 2500 }, (_, index) => JSON.stringify({ destination, body: index }));
    lines.splice(
      1,
      0,
      "{oops",
      "",
      '{"destination":"dev-bulk@nap","bdoy":"x"}',
      '{"destination":"dev-nope@nap","body":"x"}',
    );
    const result = await host.json(
      ["queue", "create", "--from-file", host.write("items.jsonl", `\ufeff${lines.join("\r\n")}`)],
      { code: 1 },
    );
    expect(result).toMatchObject({
      created: 2500,
      failed: 3,
      errors: [{ line: 2 }, { line: 4, hint: 'Did you mean "body"?' }, { line: 5 }],
    });
    const listed = await queue(["list", "--destination", destination, "--limit", "9999"]);
    expect(listed.map(({ body }) => Number(body))).toEqual([...Array(2500).keys()].reverse());
    expect(listed.map(({ qitemId }) => qitemId)).toEqual(result.ids.reverse());
    const cut = await host.rig(["queue", "list", "--mine"], as(destination));
    expect([JSON.parse(cut.stdout).length, cut.stderr]).toEqual([100, expect.stringContaining("--limit")]);
  });

  test("list pages by size too, and its filters compare triples", async () => {
    const destination = "dev-big@nap";
    for (let index = 0; index < 6; index++)
      await create({ destination, body: String(index).repeat(1024 * 1024), source: "big-sender@x" });
    expect((await listItems(client, { source: "big-sender@x" })).entries.map(({ body }) => body[0]).join("")).toBe(
      "543210",
    );
    expect((await listItems(client, { source: "big-sender@x@elsewhere" })).entries).toEqual([]);
    const rigs = async (query) =>
      new Set(
        (await listItems(client, { limit: 5000, ...query }, { source: destination })).entries.map(
          (item) => item.destinationSession.split("@")[1],
        ),
      );
    expect([await rigs({}), await rigs({ allRigs: true })]).toEqual([new Set(["nap"]), new Set(["nap", "shop"])]);
  });
});
