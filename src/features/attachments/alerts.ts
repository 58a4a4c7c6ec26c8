import { eq } from "drizzle-orm";
import type { RigError } from "../../api/errors.js";
import { formatBytes } from "../../api/limits.js";
import { triple } from "../../api/names.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Alerts } from "../alerts/alerts.js";
import { type AlertDraft, type AlertSource, choice } from "../alerts/definition.js";
import { fileLost, totalSize } from "./files.js";
import { type Transfer, transfers } from "./tables.js";

export function noRoomAlert({ key, files, fromSeat, fromHost, toSeat }: Transfer): AlertDraft {
  const sender = triple({ seat: fromSeat, host: fromHost });
  const what = files.length > 0 ? `${formatBytes(totalSize(files))} of attachments` : "the commits";
  const summary = `The disk has no room for ${what} from ${sender} to ${toSeat}.`;
  const detail = `Free some space on the disk of the home, or for commits of the repository, and the transfer goes on by itself. Until then, what ${sender} sends to ${toSeat} waits.`;
  return {
    subject: key,
    summary,
    detail,
    body: `${summary}\n${detail}`,
    choices: [choice("refuse", "Refuse the files, and tell their sender")],
  };
}

/** A transfer that waits for room. It clears when the transfer ends. */
export function defineNoRoomAlert(
  alerts: Alerts,
  fail: (tx: Transaction, transfer: Transfer, failure: RigError) => Promise<void>,
): AlertSource {
  const noRoom = alerts.define({
    code: "attachment.no_room",
    severity: "warning",
    kind: "host",
    answer: ({ alert, record }) =>
      alerts.store.write(async (tx) => {
        record(tx);
        const [transfer] = await tx.db.select().from(transfers).where(eq(transfers.key, alert.subject));
        if (transfer) await fail(tx, transfer, fileLost(`${alerts.host} has no room for the files.`));
        else noRoom.clear(tx, alert.subject);
      }),
  });
  return noRoom;
}
