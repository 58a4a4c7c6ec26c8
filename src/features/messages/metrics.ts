import { MESSAGE_STATUSES } from "../../api/vocabulary.js";
import { type Instruments, secondsSince } from "../../platform/metrics/instruments.js";
import type { Store } from "../../platform/store/store.js";
import type { Identity } from "../hosts/identity.js";
import type { Messages } from "./messages.js";
import { oldestWaitingAt } from "./oldest-waiting.js";

interface Dependencies {
  messages: Messages;
  self: Identity;
  store: Store;
}

/** A message may wait for a busy seat or a host that is away. */
const DELIVERY_SECONDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.5, 2.5, 10, 60, 600, 3600];

export function messageMetrics(make: Instruments, { messages, self, store }: Dependencies): void {
  const statuses = make.counter(
    { name: "rig_messages_total", help: "Times that a message reached a status on this host.", label: "status" },
    MESSAGE_STATUSES,
  );
  const latency = make.histogram(
    {
      name: "rig_message_delivery_seconds",
      help: "From a send on this host to the word of its delivery.",
      label: "route",
    },
    DELIVERY_SECONDS,
  );
  for (const route of ["local", "remote"]) latency.zero({ route });
  messages.messageStore.on("status", ({ status, kind, host, senderHost, sentAt }) => {
    // Here a broadcast is counted by its parts, one for each seat.
    if (kind === "broadcast" && host === self.id) return;
    statuses.inc({ status });
    // Only the sender's host has both times from one clock.
    if (status === "delivered" && senderHost === self.id && kind !== "notice")
      latency.observe({ route: host === self.id ? "local" : "remote" }, secondsSince(sentAt));
  });

  make.gauge({ name: "rig_message_oldest_age_seconds", help: "Age of the oldest queued or held message." }, async () =>
    secondsSince(await oldestWaitingAt(store.db)),
  );
}
