import type { Instruments } from "../../platform/metrics/instruments.js";
import type { Store } from "../../platform/store/store.js";
import type { Attachments } from "./attachments.js";
import { transfers } from "./tables.js";

export function attachmentMetrics(make: Instruments, parts: { attachments: Attachments; store: Store }): void {
  make.gauge(
    { name: "rig_attachment_transfers", help: "Messages, items and answers that wait for their files." },
    () => (parts.attachments.mayBeFetching ? parts.store.db.$count(transfers) : 0),
  );
}
