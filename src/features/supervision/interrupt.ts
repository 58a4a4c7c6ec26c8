import type { Caller } from "../../api/caller.js";
import { RigError } from "../../api/errors.js";
import { mintMessageId } from "../../api/ids.js";
import { checkSize } from "../../api/limits.js";
import { triple } from "../../api/names.js";
import { newMessage } from "../messages/message.js";
import type { Seat } from "../seats/seat.js";
import type { Dependencies } from "./context.js";
import { firstInLine } from "./work.js";

/** How long a message that the interrupted turn had been handed has to be read or given back. */
const SETTLE_MS = 2000;

async function handoverEnded({ store, itemStore }: Dependencies, seat: string): Promise<void> {
  const ended = async (): Promise<true | undefined> =>
    (await firstInLine(store.db, seat))?.stage !== "handing" || undefined;
  await itemStore.messages.messageStore.settled.until([seat], SETTLE_MS, undefined, ended);
}

/** Resolves to whether a turn was under way. The caller holds the seat's messages meanwhile. */
export async function interruptSeat(
  parts: Dependencies,
  seat: Seat,
  caller: Caller,
  text: string | undefined,
): Promise<boolean> {
  const { control, status, plan } = seat;
  const { name } = plan;
  checkSize("message", text);
  if (text?.trim() === "") throw new RigError("invalid_argument", "The text is empty.", "Give some, or leave it out.");
  if (status !== "running")
    throw new RigError("seat_not_running", `${name} is not running.`, `Start it with \`rig restart ${name}\`.`);
  if (!control) {
    const message = `${name} is a ${plan.runtime} seat, and only an agent has turns to interrupt.`;
    throw new RigError("invalid_argument", message, `Join it with \`rig attach ${name}\`, or restart it.`);
  }
  const working = (await seat.activity()) !== "idle";
  if (!(await control.interrupt())) {
    const hint = `Look with \`rig capture ${name}\`, or run \`rig restart ${name}\`.`;
    throw new RigError("state_conflict", `${name} did not stop its turn.`, hint);
  }
  if (text !== undefined) await handoverEnded(parts, name);
  await parts.store.write(async (tx) => {
    tx.emit("seat.interrupted", name, { by: triple(caller) });
    if (text === undefined) return;
    const first = await firstInLine(tx.db, name);
    // Nothing may pass a message whose fate is still open, or that could be sent twice.
    const seq = first?.stage === "due" ? first.seq - 1 : tx.seq();
    const { messageStore } = parts.itemStore.messages;
    const to = { seat: name, host: messageStore.self };
    messageStore.place(
      tx,
      newMessage({ id: mintMessageId(), kind: "message", sender: caller, to, body: text }, seq, tx.now),
    );
  });
  return working;
}
