import { createItem } from "../test/support/calls.js";
import { BODY, elapsedMs, inParallel, type Section, upMany, withHosts } from "./measure.js";
import { memoryMb } from "./processes.js";
import { drained } from "./queue.js";

export const section: Section = (database) =>
  withHosts(2, database, async function* ([a, b]) {
    await upMany(b, "bench", 1);
    await b.stop();
    const client = a.client({ batch: true });
    await inParallel(100_000, 1000, () =>
      createItem(client, { destination: `dev-s0@bench@${b.id}`, body: BODY, waitMs: 0 }),
    );
    await b.start();
    yield {
      name: "a backlog of 100,000 records drains",
      value: (await elapsedMs(() => drained(client))) / 1000,
      unit: "s",
      target: { atMost: 20 },
    };
    yield {
      name: "peak memory of the sending node, filling included",
      value: memoryMb(a.pid, "VmHWM"),
      unit: "MB",
      target: { atMost: 400 },
    };
    yield {
      name: "peak memory of the receiving node",
      value: memoryMb(b.pid, "VmHWM"),
      unit: "MB",
      target: { atMost: 400 },
    };
  });
