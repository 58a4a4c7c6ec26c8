// The orders of commits and wakes that a running node meets only by chance.
import { EventEmitter } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { Delivery } from "../../src/features/messages/delivery.js";
import { newMessage } from "../../src/features/messages/message.js";
import { MessageStore } from "../../src/features/messages/message-store.js";
import { messages } from "../../src/features/messages/tables.js";
import { log, openStore } from "../store/support.js";

const SEAT = { seat: "dev-a@x", host: "here" };

/** A seat that has had one message, and has none waiting. */
async function idleSeat() {
  const { store } = await openStore("server");
  const received = [];
  const seats = Object.assign(new EventEmitter(), {
    layouts: { of: () => undefined },
    blocker: () => undefined,
    wasDelivered: async (_, key) => (received.includes(key.split("@")[0]) ? "yes" : "unknown"),
    async deliver(_, { text }) {
      received.push(text);
      return { status: "delivered" };
    },
  });
  const messageStore = new MessageStore({ self: { id: "here" } }, seats, { onCleared: [] });
  const delivery = new Delivery(store, messageStore, { recordDelivery() {} }, log);
  onTestFinished(() => delivery.stop());
  const put = (tx, id, seq = tx.seq()) =>
    messageStore.accept(tx, newMessage({ id, kind: "raw", sender: SEAT, to: SEAT, body: id }, seq, tx.now));
  const statuses = async () => (await store.db.select().from(messages)).map(({ status }) => status);
  const delivered = (count) => expect.poll(statuses, { interval: 5 }).toEqual(Array(count + 1).fill("delivered"));
  await store.write((tx) => put(tx, "first"));
  await delivered(0);
  await store.write(() => {});
  received.length = 0;
  return { store, seats, delivery, put, received, delivered };
}

test("a message for an idle seat is handed over after one commit, and settled in a second", async () => {
  const { store, put, received, delivered } = await idleSeat();
  const receivedAtCommit = [];
  store.on("commit", ({ writtenBytes }) => writtenBytes > 0 && receivedAtCommit.push(received.length));
  await store.write((tx) => put(tx, "a"));
  await delivered(1);
  expect(receivedAtCommit).toEqual([0, 1]);
});

test("one that is stored later in the same commit, with an earlier place, goes first", async () => {
  const { store, put, received, delivered } = await idleSeat();
  await store.write((tx) => {
    const earlier = tx.seq();
    put(tx, "b");
    put(tx, "a", earlier);
  });
  await delivered(2);
  expect(received).toEqual(["a", "b"]);
});

test("it arrives once whatever happens during its commit", async () => {
  const { store, seats, delivery, put, received, delivered } = await idleSeat();
  const during = (id, happen) =>
    store.write((tx) => {
      put(tx, id);
      tx.beforeCommit(() => happen(tx));
    });
  await during("woken", () => seats.emit("change", SEAT.seat));
  await delivered(1);

  const neighbour = store.write((tx) => tx.beforeCommit(() => put(tx, "first")));
  await Promise.all([during("rolled-back", () => {}), expect(neighbour).rejects.toThrow("duplicate key")]);
  await delivered(2);

  await store.write((tx) => put(tx, "idle-again"));
  await delivered(3);
  await store.write(() => {});
  await during("stopped", () => void delivery.stop());
  await delivered(4);
  expect(received).toEqual(["woken", "rolled-back", "idle-again", "stopped"]);
});
