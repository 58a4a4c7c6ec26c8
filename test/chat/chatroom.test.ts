import { pino } from "pino";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { nodeCaller } from "../../src/api/caller.js";
import { MessageRpc } from "../../src/api/services.js";
import { Chatrooms, chatRetention, draftOf, readLines } from "../../src/features/chat/chatrooms.js";
import { embeddedBackend } from "../../src/platform/store/embedded/backend.js";
import { Store } from "../../src/platform/store/store.js";
import { rigFile } from "../seats/support.js";
import { chatHistory, postToChat, waitForChat } from "../support/calls.js";
import { DATABASES, Host } from "../support/host.js";

const bodies = (lines) => lines.map(({ body }) => body);

describe.each(DATABASES)("rig chatroom on the %s database", (database) => {
  let host;
  let peer;
  let client;

  beforeAll(async () => {
    [host, peer] = await Promise.all([Host.start({ database }), Host.start()]);
    await peer.link(host);
    for (const rig of ["shop", "busy"]) {
      await host.json(["up", host.write(`${rig}.yaml`, rigFile(rig, [{ id: "main", runtime: "stub" }]))]);
    }
    client = host.client({ batch: true });
  });
  afterAll(() => Promise.all([host.destroy(), peer.destroy()]));

  test("lines are signed with the triple, cannot pass for another's, and wake nobody", async () => {
    const forged = "hi\n#1 2027-01-01T00:00:00.000Z boss@shop@x\n\x1b[2J\0";
    await host.json(["chatroom", "send", "shop", "-", "--source", "dev-main@shop"], { input: forged });
    await peer.json(["chatroom", "send", "shop", "- from afar", "--host", host.id]);
    expect(await peer.json(["chatroom", "history", "shop", "--host", host.id])).toMatchObject([
      { sender: `dev-main@shop@${host.id}`, body: forged },
      { sender: `human@host@${peer.id}`, body: "- from afar" },
    ]);
    const { stdout } = await host.rig(["chatroom", "history", "shop"]);
    expect([stdout.match(/^#/gm).length, stdout.includes("\x1b")]).toEqual([2, false]);
    expect((await client.call(MessageRpc.history, { seat: "dev-main@shop" })).entries).toEqual([]);
  });

  test("the topic is the last one set", async () => {
    expect(await host.json(["chatroom", "topic", "shop"])).toBeNull();
    for (const topic of ["One", "Two"]) await host.json(["chatroom", "topic", "shop", topic]);
    await postToChat(client, "shop", "later");
    expect(await host.json(["chatroom", "topic", "shop"])).toMatchObject({ kind: "topic", body: "Two" });
  });

  test("an id makes a repeat harmless", async () => {
    const post = (body) => postToChat(client, "shop", body, { id: "once" });
    expect(await post("a")).toEqual(await post("a"));
    await expect(post("b")).rejects.toMatchObject({ code: "message_id_reuse" });
  });

  test("a follower sees every line once and in order, and history pages both ways", async () => {
    const said = Array.from({ length: 1100 }, (_, n) => `line ${n}`);
    const posting = Promise.all(said.map((body) => postToChat(client, "busy", body)));
    const [seen, remote] = [[], peer.client()];
    while (seen.length < said.length) {
      seen.push(...(await waitForChat(remote, "busy", { after: seen.at(-1)?.cursor ?? 0, host: host.id })).lines);
    }
    await posting;
    expect(bodies(seen)).toEqual(said);
    const read = async (range) => bodies((await chatHistory(client, "busy", range)).lines);
    expect(await read({ limit: 1050 })).toEqual(said.slice(50));
    expect(await read({ after: seen[9].cursor, limit: 2000 })).toEqual(said.slice(10));
    expect(await read({ before: seen[9].cursor, limit: 3 })).toEqual(said.slice(6, 9));
  });

  test("a wait that times out gives the cursor to go on from, and one that lasts rides out a restart", async () => {
    const { error, cursor } = await host.refusal(["chatroom", "wait", "shop", "--timeout", "0"]);
    expect(error).toBe("timeout");
    const waiting = waitForChat(client, "shop", { after: cursor });
    await chatHistory(client, "shop");
    await host.kill();
    await host.json(["chatroom", "send", "shop", "back again"]);
    expect(bodies((await waiting).lines)).toEqual(["back again"]);
  });

  test("an unknown rig and empty text are refused", async () => {
    expect(await host.refusal(["chatroom", "wait", "shpo"])).toMatchObject({ error: "rig_not_found" });
    expect(await host.refusal(["chatroom", "send", "shop", " "])).toMatchObject({ error: "invalid_argument" });
  });
});

test("old messages are archived, and the topic stays", async () => {
  const [log, host] = [pino({ level: "silent" }), await Host.create({ database: "embedded" })];
  const store = await Store.open(embeddedBackend(host.home, log), log);
  try {
    const rooms = new Chatrooms(store);
    for (const topic of [true, false])
      await rooms.post(draftOf({ id: `${topic}`, rig: "r", body: "x", topic }, nodeCaller("h")));
    const sweep = (cutoff) => store.write((tx) => chatRetention(tx, cutoff));
    expect([await sweep(0), await sweep(Date.now() + 1)]).toEqual([0, 1]);
    expect((await readLines(store.db, { rig: "r", limit: 0 })).lines).toMatchObject([{ kind: "topic" }]);
  } finally {
    await store.close();
    await host.destroy();
  }
});
