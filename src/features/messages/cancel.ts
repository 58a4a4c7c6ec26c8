import type { Caller } from "../../api/caller.js";
import { RigError } from "../../api/errors.js";
import { sameAddress, triple } from "../../api/names.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { LoopGuard } from "./loop-guard.js";
import { findMessage, notFound } from "./mailbox.js";
import { loadMessages, senderOf, watchKey } from "./message.js";
import { isFinal, type MessageStore } from "./message-store.js";
import { MESSAGE_CANCEL } from "./records.js";
import { syncGuard } from "./release.js";
import { type Message, messages } from "./tables.js";

interface Dependencies {
  store: Store;
  messageStore: MessageStore;
  guard: LoopGuard;
}

/** Resolves to the message as it then stands. One that another host may have is canceled only once it confirms. */
export async function cancelMessage(parts: Dependencies, id: string, caller: Caller, waitMs: number): Promise<Message> {
  const {
    store,
    messageStore: { mesh, watchers },
  } = parts;
  const asked = await store.write((tx) => requestCancel(tx, parts, id, caller));
  if (isFinal(asked.status) || !(await mesh.link(asked.host).reach(waitMs))) return asked;
  const confirmed = await watchers.until([watchKey(asked)], waitMs, undefined, async () => {
    const message = (await loadMessages(store.db, [asked.key])).get(asked.key);
    return message && isFinal(message.status) ? message : undefined;
  });
  if (confirmed && confirmed.status !== "canceled") throw tooLate(confirmed);
  return confirmed ?? asked;
}

async function requestCancel(
  tx: Transaction,
  { messageStore, guard }: Dependencies,
  id: string,
  caller: Caller,
): Promise<Message> {
  const { mesh } = messageStore;
  const message = await findMessage(tx.db, id);
  if (!message) throw notFound(id);
  if (!caller.operator && !sameAddress(caller, senderOf(message))) {
    throw new RigError(
      "unauthorized",
      `The message ${id} is from ${triple(senderOf(message))}.`,
      "Only its sender or the operator can cancel it.",
    );
  }
  if (message.stage === "unsure") {
    tx.update(messages, message.key, { stage: "closed", updatedAt: tx.now });
    return message;
  }
  if (message.status === "canceled") return message;
  if (message.stage === "handing" || isFinal(message.status)) throw tooLate(message);
  if (message.stage === "away" && !(await mesh.withdraw(tx, message.host, message.recordSeq))) {
    if (message.recordSeq !== null) await mesh.outbox.remove(tx, message.host, [message.recordSeq]);
    mesh.report(tx, message.host, MESSAGE_CANCEL, message.key, { id: message.id });
    return message;
  }
  const canceled = messageStore.advance(tx, message, { status: "canceled" });
  if (message.stage === "parked") await syncGuard(tx, guard);
  return canceled;
}

function tooLate({ id, status, stage }: Message): RigError {
  const fate = stage === "handing" ? "is being delivered right now" : `is already ${status}`;
  return new RigError("message_already_sent", `The message ${id} ${fate}.`, "Send a correction instead.", { status });
}
