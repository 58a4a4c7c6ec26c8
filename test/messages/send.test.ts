import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { MessageRpc } from "../../src/api/services.js";
import { broadcast, send } from "../support/calls.js";
import { arrival, as, bodyOf, inside, received, startLoggingHost, upStubs } from "../support/seats.js";

const MIB = 1024 * 1024;
let a;
let b;

beforeAll(async () => {
  [a, b] = await Promise.all([startLoggingHost(), startLoggingHost()]);
  await Promise.all([
    upStubs(a, "near", ["one", "two", "three", "four", { id: "sh", runtime: "terminal" }]),
    upStubs(b, "far", ["one", "two"]),
  ]);
  await a.link(b);
});
afterAll(() => Promise.all([a?.destroy(), b?.destroy()]));

describe("what is sent is what arrives", () => {
  test("awkward bodies, through the command line", async () => {
    const bodies = [
      "a;",
      "--help",
      "- item",
      "Enter",
      "C-c",
      "~",
      "$HOME",
      "#{pane_id}",
      `"it's"`,
      "end\\",
      "日本語 🎉",
      "-v",
    ];
    for (const body of bodies) await a.json(["send", "dev-one@near", body]);
    expect((await a.rig(["send", "--", "dev-one@near", "--json"])).code).toBe(0);
    await expect.poll(() => received(a, "dev-one@near").map(bodyOf)).toEqual([...bodies, "--json"]);
  });

  test("1 MiB crosses hosts whole, and one byte more is refused", async () => {
    const input = "é".repeat(MIB / 2);
    await a.json(["send", `dev-one@far@${b.id}`, "-", "--verify"], { input });
    expect(bodyOf(await arrival(b, "dev-one@far", "ééé")) === input).toBe(true);
    expect(await a.refusal(["send", "dev-one@near", "-"], { input: `${input}x` })).toMatchObject({
      error: "limit_exceeded",
      limit: MIB,
    });
    expect(await a.refusal(["send", "dev-one@near", "--file", "/dev/zero"])).toMatchObject({ error: "limit_exceeded" });
  });

  test("20 sends at once to each of four seats stay apart and in order", async () => {
    const client = a.client({ batch: true });
    const seats = [
      [a, "dev-two@near"],
      [a, "dev-three@near"],
      [a, "dev-four@near"],
      [b, "dev-two@far"],
    ];
    const bodies = (seat) => Array.from({ length: 20 }, (_, index) => `${seat} ${index}\nsecond line`);
    await Promise.all(
      seats.flatMap(([host, seat]) => bodies(seat).map((body) => send(client, `${seat}@${host.id}`, body))),
    );
    for (const [host, seat] of seats) await expect.poll(() => received(host, seat).map(bodyOf)).toEqual(bodies(seat));
  });

  test("the same --id makes one copy, and is refused for other text", async () => {
    for (const to of ["dev-one@near", `dev-one@far@${b.id}`]) {
      const id = `id-${to.length}`;
      for (const _ of [1, 2])
        expect(await a.json(["send", to, "only once", "--id", id])).toMatchObject({ id, status: "delivered" });
      expect(await a.refusal(["send", to, "other", "--id", id])).toMatchObject({ error: "message_id_reuse" });
    }
    await Promise.all([arrival(a, "dev-one@near", "only once"), arrival(b, "dev-one@far", "only once")]);
  });
});

describe("refusals teach", () => {
  test("a triple for a host that is not linked", async () => {
    const teaching = {
      error: "unknown_destination_rig",
      destinationSplit: { member: "dev-one", rig: "far", host: "nowhere" },
      selfHost: false,
    };
    const create = ["queue", "create", "--body", "x", "--destination"];
    for (const command of [
      ["send", "dev-one@far@nowhere", "x"],
      ["capture", "dev-one@far@nowhere"],
      [...create, "dev-one@far@nowhere"],
    ]) {
      expect(await a.refusal(command)).toEqual({
        ...teaching,
        message: expect.any(String),
        hint: expect.stringContaining("--host nowhere"),
      });
    }
  });

  test("this host's own triple is good for a reply, but not for the queue", async () => {
    expect(await a.json(["send", `dev-one@near@${a.id}`, "own triple"])).toMatchObject({ status: "delivered" });
    expect(await a.refusal(["queue", "create", "--body", "x", "--destination", `dev-one@near@${a.id}`])).toMatchObject({
      error: "unknown_destination_rig",
      selfHost: true,
      hint: expect.stringContaining("bare name dev-one@near"),
    });
  });

  test("a triple that reaches a handler as a seat is never routed", async () => {
    const call = a.client().call(MessageRpc.send, { id: "t", target: { seat: `dev-one@far@${b.id}` }, body: "x" });
    await expect(call).rejects.toMatchObject({
      code: "unknown_destination_rig",
      fields: { destinationSplit: { host: b.id } },
    });
  });

  test("unknown names, here and on a reachable peer, and a --host that contradicts", async () => {
    expect(await a.refusal(["send", "dev-one@nope", "x"])).not.toHaveProperty("destinationSplit");
    expect(await a.refusal(["send", "dev-oen@far", "x", "--host", b.id])).toMatchObject({
      error: "unknown_destination_seat",
      hint: "Did you mean dev-one@far?",
    });
    expect(await a.refusal(["send", `dev-one@far@${b.id}`, "x", "--host", a.id])).toMatchObject({
      error: "host_qualifier_conflict",
    });
    expect(await a.refusal(["send", "dev-one@far", "x", "--host", "nowhere"])).toMatchObject({ error: "unknown_host" });
    expect(await a.refusal(["send", `dev-${"x".repeat(128)}@near`, "x"])).toMatchObject({ error: "limit_exceeded" });
    expect([await a.json(["inbox"]), await a.json(["outbox"])]).toEqual([[], []]);
  });

  test("a terminal takes no message, and a broadcast skips it and its sender", async () => {
    expect(await a.refusal(["send", "dev-sh@near", "touch marker"])).toMatchObject({ error: "seat_takes_no_messages" });
    const { results } = await a.json(["broadcast", "touch marker", "--rig", "near"], as("dev-one@near"));
    expect(results.map(({ sessionName }) => sessionName)).toEqual(["dev-two@near", "dev-three@near", "dev-four@near"]);
    expect(existsSync(join(a.folder, "marker"))).toBe(false);
  });

  test("--to goes on past a refusal, and exits 1", async () => {
    expect(await a.json(["send", "--to", "dev-one@near,dev-nope@near", "to two"], { code: 1 })).toMatchObject({
      total: 2,
      sent: 1,
      failed: 1,
      results: [{ status: "delivered" }, { error: "unknown_destination_seat" }],
    });
  });
});

describe("senders", () => {
  test("one that names another host, or is not a name, is refused", async () => {
    const sendAs = (source) => a.refusal(["send", "dev-one@near", "x", "--source", source]);
    expect(await sendAs(`dev-one@far@${b.id}`)).toMatchObject({ error: "sender_forged" });
    for (const source of ["$(id)@x", "a b@x", "--raw@x"])
      expect(await sendAs(source)).toMatchObject({ error: "invalid_argument" });
  });

  test("inside a seat it is that seat, and no other", async () => {
    const { env } = await inside(a, "dev-real@probe");
    await a.json(["send", "dev-one@near", "from inside", "--source", `dev-real@probe@${a.id}`], { env });
    expect(await arrival(a, "dev-one@near", "from inside")).toContain(`From: dev-real@probe@${a.id}\n`);
    expect(await a.refusal(["send", "dev-one@near", "x", "--source", "dev-two@near"], { env })).toMatchObject({
      error: "sender_forged",
    });
    const renamed = { env: { ...env, OPENRIG_SESSION_NAME: "dev-two@near" } };
    expect(await a.refusal(["send", "dev-one@near", "x"], renamed)).toMatchObject({ error: "sender_forged" });
    await a.json(["down", "probe", "--delete"]);
  });

  test("the operator's mail is in the inbox of every linked host until it is dismissed", async () => {
    const { id } = await b.json(["send", "human@host", "need a key"], as("dev-one@far"));
    expect(await a.json(["inbox"])).toMatchObject([
      { subject: `${id}@${b.id}`, kind: "message", host: b.id, from: `dev-one@far@${b.id}`, body: "need a key" },
    ]);
    expect(await b.refusal(["inbox", "dismiss", "--all"], as("dev-one@far"))).toMatchObject({ error: "unauthorized" });
    expect(await a.json(["inbox", "dismiss", id.slice(0, 8), "--host", b.id])).toEqual({ dismissed: 1 });
    expect(await b.json(["inbox"])).toEqual([]);
  });

  test("two hosts may use one id, and each message can still be named", async () => {
    for (const from of [a, b]) await from.json(["send", `human@host@${b.id}`, "twins", "--id", "twin"]);
    expect((await b.refusal(["inbox", "dismiss", "twin"])).hint).toContain(`twin@${a.id}`);
    for (const { id } of [a, b]) expect(await b.json(["inbox", "dismiss", `twin@${id}`])).toEqual({ dismissed: 1 });
  });

  test("another project's rig of the same name does not take over a running one unasked", async () => {
    const other = a.write("elsewhere/near.yaml", readFileSync(join(a.folder, "near.yaml")));
    expect(await a.refusal(["up", other])).toMatchObject({ error: "confirmation_required" });
  });
});

describe("waiting", () => {
  test("a stopped seat holds its messages with a reason; they can be canceled from the origin, and the rest arrive in order", async () => {
    await upStubs(b, "nap", ["one"]);
    await b.json(["down", "nap"]);
    const to = `dev-one@nap@${b.id}`;
    const sent = [];
    for (const body of ["first", "second", "third"]) sent.push(await a.json(["send", to, body]));
    expect(sent[0]).toMatchObject({ ok: true, status: "held", reason: expect.stringContaining("stopped") });
    const verifying = a.client().call(MessageRpc.send, {
      id: "v",
      target: { seat: "dev-one@nap", host: b.id },
      body: "fourth",
      verify: true,
      waitMs: 60_000,
    });
    expect(await a.json(["outbox", "cancel", sent[1].id])).toMatchObject({ status: "canceled" });
    await b.json(["up", "nap"]);
    expect(await verifying).toMatchObject({ status: "delivered" });
    await expect.poll(() => received(b, "dev-one@nap").map(bodyOf)).toEqual(["first", "third", "fourth"]);
    expect(await a.refusal(["outbox", "cancel", sent[0].id])).toMatchObject({ error: "message_already_sent" });
  });

  test("while a host is away: a cancel needs nobody, a broadcast waits, and a late refusal comes back as a message", async () => {
    await b.stop();
    const { id } = await a.json(["send", `dev-one@far@${b.id}`, "second thoughts"]);
    expect(await a.json(["outbox", "cancel", id])).toMatchObject({ status: "canceled" });
    await a.json(["send", `dev-typo@far@${b.id}`, "to nobody"], as("dev-two@near"));
    const { results } = await a.json(["broadcast", "to all far", "--rig", "far", "--all-hosts"]);
    expect(results).toMatchObject([{ host: b.id, status: "queued", sessionName: "broadcast to far" }]);
    await b.start();
    expect(await arrival(a, "dev-two@near", "to nobody")).toMatch(/was not delivered: .*no seat "dev-typo@far"/);
    for (const seat of ["dev-one@far", "dev-two@far"]) await arrival(b, seat, "to all far");
    await expect.poll(() => a.json(["outbox"])).toEqual([]);
    expect(received(b, "dev-one@far").join()).not.toContain("second thoughts");
  });

  test("a broadcast reaches 50 seats", async () => {
    const members = Array.from({ length: 50 }, (_, index) => ({
      id: `s${index}`,
      command: ["sh", "-c", "printf '\\033[?2004h'; cat"],
    }));
    await upStubs(b, "crowd", members);
    const result = await broadcast(a.client(), "roll call", { rig: "crowd", host: b.id, verify: true });
    expect([result.total, new Set(result.results.map(({ status }) => status))]).toEqual([50, new Set(["delivered"])]);
    expect((await b.json(["capture", "dev-s49@crowd"])).content).toContain("To: broadcast to crowd (50 seats)");
  });
});
