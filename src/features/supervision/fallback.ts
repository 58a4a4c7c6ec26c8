import type { Caller } from "../../api/caller.js";
import { RigError } from "../../api/errors.js";
import { HandoffRequest } from "../../api/gen/rigmesh/v1/queue.js";
import { mintItemId } from "../../api/ids.js";
import { type Address, splitTriple, triple } from "../../api/names.js";
import { targetOf } from "../../api/targets.js";
import { Masker, secretsIn } from "../../base/masker.js";
import { Git } from "../../platform/git/git.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Pane } from "../../platform/tmux/pane.js";
import { preview } from "../messages/notices.js";
import { handOff } from "../queue/handoff.js";
import { loadItem } from "../queue/item.js";
import type { ItemStore } from "../queue/item-store.js";
import type { ItemRow } from "../queue/tables.js";
import type { Seat } from "../seats/seat.js";
import type { Dependencies } from "./context.js";
import type { Supervision } from "./supervision.js";
import type { BriefItem } from "./work.js";

const SCREEN_LINES = 30;
const NOTES_QUOTED = 3;

/** Where a seat had got to, as far as that shows from outside. */
interface WorkInProgress {
  /** Its folder, its branch and its changes. */
  place: string;
  /** The end of its screen, with its own secrets masked. */
  screen: string | undefined;
}

async function maskedScreen(pane: Pane): Promise<string> {
  const [env, text] = await Promise.all([pane.environment(), pane.capture(SCREEN_LINES)]);
  return new Masker(secretsIn(env)).text(text);
}

export async function describeProgress(
  { seats, itemStore }: Dependencies,
  { plan, pane }: Seat,
): Promise<WorkInProgress> {
  const git = new Git(plan.cwd, seats.lifecycle.lastEnvironment(plan.name));
  const ask = async (...args: string[]): Promise<string> => {
    const answer = await git.attempt(...args).catch(() => undefined);
    return answer?.code === 0 ? answer.stdout.trim() : "";
  };
  const [branch, commit, changes, screen] = await Promise.all([
    ask("branch", "--show-current"),
    ask("log", "-1", "--format=%h %s"),
    ask("--no-optional-locks", "diff", "--shortstat", "HEAD"),
    pane && maskedScreen(pane).catch(() => undefined),
  ]);
  const lines = [
    `Its folder is ${plan.cwd} on ${itemStore.self}.`,
    branch && `Its branch is ${branch}, at ${preview(commit)}.`,
    changes && `Not committed there: ${changes}.`,
  ];
  return { place: lines.filter(Boolean).join("\n"), screen };
}

/** The seat or pool that `typed` names, which must be able to do more than the limited seat. */
export function locateRelief(supervision: Supervision, typed: string): Address {
  const { itemStore } = supervision.parts;
  const { seat, host } = splitTriple(typed);
  // One rig file may serve several hosts, so the suffix may name this one.
  const to = itemStore.mesh.locate(targetOf(host === itemStore.self ? seat : typed), "refused");
  if (to.host !== itemStore.self || !supervision.limitOn(itemStore.requireMember(to.seat).name)) return to;
  throw new RigError("invalid_argument", `${typed} is at its usage limit too.`, "Name a seat with another `account`.");
}

function bodyFor(item: ItemRow, from: string, { place, screen }: WorkInProgress): string {
  if (item.claimedBy === null) return item.body;
  const notes = item.history.flatMap(({ note }) => (note ? `Note: ${preview(note)}` : [])).slice(-NOTES_QUOTED);
  // A run's secrets are opened for the seat that takes its item, and may be on that screen.
  const quoted = screen && item.taskId === null ? [`Its screen ended:\n${screen.replace(/^/gm, "| ")}`] : [];
  return [item.body, "", `--- ${from} began this, and then met its usage limit.`, ...notes, place, ...quoted].join(
    "\n",
  );
}

export interface Move {
  seat: string;
  to: Address;
  caller: Caller;
  progress: WorkInProgress;
}

/** Hands an item of a limited seat off. That closes it, so whatever the seat later says of it is refused. */
export async function moveItem(tx: Transaction, itemStore: ItemStore, { id }: BriefItem, move: Move): Promise<void> {
  const { seat, to, caller, progress } = move;
  const item = await loadItem(tx.db, id);
  if (!item) return;
  const body = bodyFor(item, triple({ seat, host: itemStore.self }), progress);
  const note = `${seat} is at its usage limit, so ${triple(to)} has the work.`;
  const request = HandoffRequest.fromPartial({ id, successorId: mintItemId(), body, note });
  const { created } = await handOff(tx, itemStore, request, to, caller);
  tx.emit("supervision.moved", seat, { item: id, successor: created.id, to: triple(to) });
  // The queue tells the owner of any other item.
  if (item.quiet && item.claimedBy !== null)
    await itemStore.messages.notify(tx, [{ to: seat, body: `Queue item ${id} is now handed-off - stop work on it.` }]);
}
