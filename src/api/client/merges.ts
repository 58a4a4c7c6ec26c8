import { isErrorCode, RigError } from "../errors.js";
import type { Merge } from "../gen/rigmesh/v1/merges.js";

export const OPEN_MERGE_STATES = ["sending", "fetching", "approving", "queued", "checking", "waiting", "pushing"];
export const MERGE_ENDINGS = ["landed", "returned", "canceled"];

export function isMergeOpen({ state }: Merge): boolean {
  return OPEN_MERGE_STATES.includes(state);
}

export function shortCommit(commit: string): string {
  return commit.slice(0, 10);
}

/** Where an entry stands, as people and agents are told. */
export function mergeLine(entry: Merge): string {
  return `${entry.id}: ${shortCommit(entry.commit)} ${mergeStanding(entry)}`;
}

/** The rest of a sentence that begins with the change. */
export function mergeStanding(entry: Merge): string {
  const { host, into, state, reason, approver, landedCommit, nextItem, author } = entry;
  const wordings: Record<string, string> = {
    sending: `is on its way to ${host}`,
    fetching: `is being fetched by ${host}`,
    approving: `waits for the approval of ${approver}`,
    queued: `is in the queue for ${into}`,
    checking: `is being checked on top of ${into}`,
    waiting: "waits",
    pushing: `is on ${into}, which is being pushed`,
    landed: landedCommit ? `has landed on ${into} as ${shortCommit(landedCommit)}` : `is on ${into} already`,
    returned: `of ${author} has gone back as ${nextItem}`,
    canceled: "was canceled",
  };
  return `${wordings[state] ?? `is ${state}`}.${reason ? ` ${reason}` : ""}`;
}

export function mergeFailure(entry: Merge): RigError | undefined {
  const { state, error = "", nextItem } = entry;
  if (state === "landed" || isMergeOpen(entry)) return undefined;
  const hint = state === "returned" ? `See \`rig queue show ${nextItem}\`.` : "Submit it again with `rig merge`.";
  return new RigError(isErrorCode(error) ? error : "canceled", mergeLine(entry), hint, { merge: entry });
}
