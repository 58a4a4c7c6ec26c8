import { once } from "node:events";
import { dismiss } from "../src/api/verbs/inbox.js";
import { addNotifier, Receiver } from "../test/notifications/support.js";
import { send } from "../test/support/calls.js";
import type { Host } from "../test/support/host.js";
import { BODY, elapsedMs, percentile, type Section, withHosts } from "./measure.js";

/** From the call that raises the alert, so its commit is included. */
async function alertToRequestMs(host: Host, hook: Receiver): Promise<number> {
  const client = host.client();
  const times: number[] = [];
  for (let run = 0; run < 110; run++) {
    const posted = once(hook.server, "post");
    times.push(await elapsedMs(() => Promise.all([send(client, "human@host", BODY, { waitMs: 0 }), posted])));
    await dismiss.perform(client, { all: true });
  }
  return percentile(times.slice(10), 0.5);
}

export const section: Section = (database) =>
  withHosts(2, database, async function* ([a, b]) {
    const hook = await Receiver.start();
    try {
      await addNotifier(a.client(), "hook", { url: hook.origin });
      const rest = { unit: "ms", target: { atMost: 50 } };
      yield { name: "an alert until a notifier's request, p50", value: await alertToRequestMs(a, hook), ...rest };
      yield { name: "the same from a linked host", value: await alertToRequestMs(b, hook), ...rest };
    } finally {
      hook.close();
    }
  });
