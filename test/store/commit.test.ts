import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "drizzle-orm";
import { describe, expect, test, vi } from "vitest";
import { RigError } from "../../src/api/errors.js";
import { spentKeys } from "../../src/features/hosts/tables.js";
import { EventLog } from "../../src/platform/store/events.js";
import { events } from "../../src/platform/store/tables.js";
import { DATABASES } from "../support/host.js";
import { openStore } from "./support.js";

const subjects = async (store) => (await store.db.select().from(events).orderBy(events.seq)).map((row) => row.subject);

describe.each(DATABASES)("on the %s database", (database) => {
  test("writes that arrive together share one commit, in order", async () => {
    const { store } = await openStore(database);
    let commits = 0;
    store.on("commit", () => commits++);
    const names = Array.from({ length: 200 }, (_, index) => `write-${index}`);
    await Promise.all(names.map((name) => store.write((tx) => tx.emit("test.wrote", name))));
    expect(commits).toBe(1);
    expect(await subjects(store)).toEqual(names);
  });

  test("a bad write leaves nothing, and does not fail its neighbours", async () => {
    const { store } = await openStore(database);
    await store.write((tx) => tx.insert(spentKeys, { digest: "taken" }));
    const mistakes = {
      3: () => Promise.reject(new RigError("invalid_argument", "No.", "Stop.")),
      4: () => Promise.reject(new TypeError("a bug")),
      11: (tx) => tx.insert(spentKeys, { digest: "taken" }),
      17: (tx) => tx.db.execute(sql`select 1 / 0`),
      22: (tx) => tx.db.execute(sql`select 1 / 0`).catch(() => {}),
      29: (tx) => tx.insert(spentKeys, { digest: "a\0b" }),
    };
    const effects = [];
    const outcomes = await Promise.allSettled(
      Array.from({ length: 30 }, (_, index) =>
        store.write(async (tx) => {
          tx.emit("test.wrote", String(index));
          tx.afterCommit(() => effects.push(String(index)));
          await mistakes[index]?.(tx);
        }),
      ),
    );
    const good = outcomes.map((_, index) => String(index)).filter((index) => !mistakes[index]);
    expect(outcomes.flatMap(({ status }, index) => (status === "fulfilled" ? String(index) : []))).toEqual(good);
    expect(await subjects(store)).toEqual(good);
    expect(effects).toEqual(good);
  });

  test("a commit of several statements with no read between them is all or nothing", async () => {
    const { store } = await openStore(database);
    const write = store.write((tx) => {
      tx.emit("test.wrote", "half");
      for (const digest of ["twice", "twice"]) tx.insert(spentKeys, { digest });
    });
    await expect(write).rejects.toMatchObject({ code: "23505" });
    expect(await subjects(store)).toEqual([]);
  });

  test("an effect or a listener that throws does not run the write again", async () => {
    const { store } = await openStore(database);
    const bug = () => {
      throw new Error("a bug");
    };
    store.on("commit", bug);
    const write = (name) =>
      store.write((tx) => {
        tx.emit("test.wrote", name);
        tx.afterCommit(bug);
      });
    await Promise.all([write("first"), write("second")]);
    expect(await subjects(store)).toEqual(["first", "second"]);
  });

  test("a waiting reader queries again only for an event that it wants", async () => {
    const { store } = await openStore(database);
    const stream = new EventLog(store);
    const head = vi.spyOn(stream, "head");
    const reading = stream.read({ after: 0, limit: 10, kinds: ["seat.", "run."], subject: "mine" }, 60_000);
    for (const [kind, subject] of [
      ["queue.done", "mine"],
      ["run.done", "other"],
      ["run.done", "mine"],
    ])
      await store.write((tx) => tx.emit(kind, subject));
    expect((await reading).events).toMatchObject([{ kind: "run.done", subject: "mine" }]);
    expect(head.mock.calls.length).toBeLessThanOrEqual(2);
  });

  test("a cursor sees every event, though slow writes begin before quick ones", async () => {
    const { store } = await openStore(database);
    const stream = new EventLog(store);
    const written = [];
    const writer = async (name, pauseMs) => {
      for (let count = 0; count < 25; count++) {
        await store.write(async (tx) => {
          tx.emit("test.wrote", `${name}-${count}`);
          // The read sends the event to the database, where it then waits uncommitted.
          if (pauseMs > 0) await tx.db.$count(events).then(() => sleep(pauseMs));
        });
        written.push(`${name}-${count}`);
      }
    };
    const writing = Promise.all([writer("slow", 5), writer("quick", 0), writer("quicker", 0)]);
    const read = [];
    for (let after = 0; read.length < 75; ) {
      const page = await stream.read({ after, limit: 7 }, 30_000);
      expect(page.events).not.toEqual([]);
      read.push(...page.events.map((event) => event.subject));
      after = page.cursor;
    }
    await writing;
    expect(read).toEqual(written);
  });
});

test("writes that follow one which defers them see what it has put in memory", async () => {
  const { store } = await openStore(DATABASES.at(-1));
  let place = "old";
  const look = () => store.write(() => place);
  const move = () =>
    store.write((tx) => {
      tx.afterCommit(() => {
        place = "new";
      });
      tx.deferLaterWrites();
    });
  expect(await Promise.all([look(), move(), look()])).toEqual(["old", undefined, "new"]);
});
