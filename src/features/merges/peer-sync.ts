import { MERGE_ENDINGS, OPEN_MERGE_STATES } from "../../api/client/merges.js";
import { oneOf, RigError, refusalOnly } from "../../api/errors.js";
import { Merge } from "../../api/gen/rigmesh/v1/merges.js";
import { checkMergeId } from "../../api/ids.js";
import { checkHostId, checkId, checkNameLength, checkSeatName, NODE_SENDER, splitTriple } from "../../api/names.js";
import { needsManage } from "../../api/remote.js";
import { isoTime } from "../../api/rpc.js";
import { isCommitId, Repository } from "../../platform/git/repository.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Arrival, RecordHandler } from "../hosts/records.js";
import type { Peer } from "../hosts/registry.js";
import type { Layout } from "../layouts/layout.js";
import { preview } from "../messages/notices.js";
import { loadMerge } from "./merge-store.js";
import type { Merges } from "./merges.js";
import { NEW_TIP, REPORT, SUBMISSION } from "./records.js";
import { startMerge } from "./run.js";
import { stageReturn } from "./send-back.js";
import { onlyQueue } from "./submit.js";
import type { MergeRow } from "./tables.js";

/** Sends an entry to `entry.host`, which fetches its commits from here, and keeps a copy. */
export async function sendSubmission(tx: Transaction, merges: Merges, given: Merge, before?: MergeRow): Promise<void> {
  const entry = { ...given, state: "sending", reason: undefined, nextItem: undefined };
  merges.commits.lend(tx, entry.commit, entry.host);
  merges.mesh.report(tx, entry.host, SUBMISSION, entry.id, entry);
  await merges.entries.save(tx, before, { id: entry.id, seq: tx.seq(), entry, fromHost: merges.self, candidate: null });
}

/** Its names become arguments of git, trailers and addresses. */
function checkEntry(entry: Merge): Merge {
  checkMergeId(entry.id);
  if (!isCommitId(entry.commit)) throw new RigError("invalid_argument", "That is no commit id.", "Use `rig merge`.");
  for (const written of [entry.author, entry.submitter, entry.approvedBy ?? entry.author]) {
    const { seat, host = "" } = splitTriple(written);
    checkSeatName(seat);
    checkHostId(host);
  }
  if (entry.item !== undefined) checkId(entry.item);
  checkNameLength("rig", entry.rig);
  return { ...entry, title: preview(entry.title), branch: entry.branch && preview(entry.branch) };
}

/** A change runs code here, so it needs `manage`, or a seat of the rig behind it. */
export function maySubmit(layout: Layout | undefined, { author, submitter }: Merge, peer: Peer): boolean {
  if (peer.manage) return true;
  if (!layout?.hosts.includes(peer.id)) return false;
  const [by, of] = [splitTriple(submitter), splitTriple(author)];
  // On any of the rig's hosts, since the seat may have moved while its submission waited for a link.
  const isSeat = ({ seat, host = "" }: typeof by): boolean =>
    layout.hosts.includes(host) && layout.seats.some(({ name }) => name === seat);
  // The seat's host also passes on what someone who may control it has asked for.
  return isSeat(by) || (by.host !== peer.id && of.host === peer.id && isSeat(of));
}

async function accept(tx: Transaction, merges: Merges, peer: Peer, record: Merge): Promise<void> {
  const given = checkEntry(record);
  const known = await loadMerge(tx.db, given.id);
  if (known?.entry.host === merges.self) return merges.mesh.report(tx, peer.id, REPORT, known.id, known.entry);
  if (!maySubmit(merges.layouts.get(given.rig), given, peer)) throw needsManage(merges.self, peer.id);
  const rig = given.rig || onlyQueue(merges);
  const { id, author, submitter, item, commit, branch, title } = given;
  const entry = Merge.fromPartial({ id, rig, author, submitter, item, commit, branch, title });
  const approvedBy = peer.manage ? given.approvedBy : undefined;
  const { into } = merges.requireQueue(rig);
  await startMerge(tx, merges, { ...entry, into, approvedBy, createdAt: isoTime(tx.now) }, peer.id, known);
}

async function follow(tx: Transaction, merges: Merges, peer: Peer, record: Merge): Promise<void> {
  const entry = { ...checkEntry(record), host: peer.id };
  oneOf("state", entry.state, [...OPEN_MERGE_STATES, ...MERGE_ENDINGS]);
  const copy = await loadMerge(tx.db, entry.id);
  const isItsHost = copy?.entry.host === peer.id || merges.layouts.get(entry.rig)?.home === peer.id;
  if (!isItsHost || copy?.entry.host === merges.self || (copy && copy.finishedAt !== null)) return;
  await merges.entries.save(tx, copy, {
    id: entry.id,
    seq: tx.seq(),
    fromHost: peer.id,
    candidate: null,
    ...copy,
    entry,
  });
}

function oneByOne<T>(receive: (tx: Transaction, peer: Peer, record: T) => Promise<void>): RecordHandler<T>["receive"] {
  return async (tx, peer, arrivals: Arrival<T>[]) => {
    const answers: Array<RigError | undefined> = [];
    for (const { record } of arrivals) answers.push(await receive(tx, peer, record).then(() => undefined, refusalOnly));
    return answers;
  };
}

export function registerMergeRecords(merges: Merges): void {
  const { self, mesh, layouts, commits, parts } = merges;
  const { attachments } = parts.itemStore;

  mesh.handlers.register(SUBMISSION, {
    receive: oneByOne((tx, peer, record) => parts.engine.within(tx, () => accept(tx, merges, peer, record))),
    settle: async (tx, host, settlements) => {
      for (const { subject: id, outcome } of settlements) {
        if (outcome.kind !== "refused") continue;
        const copy = await loadMerge(tx.db, id);
        if (copy?.entry.state !== "sending" || copy.entry.host !== host) continue;
        const home = layouts.get(copy.rig)?.home ?? host;
        const { code: error, message: reason, hint: advice } = outcome.error;
        if (home === self) await parts.engine.within(tx, () => startMerge(tx, merges, copy.entry, self, copy));
        else if (home !== host) await sendSubmission(tx, merges, { ...copy.entry, host: home }, copy);
        else await stageReturn(tx, merges, id, { error, reason, advice, to: copy.entry.submitter });
      }
    },
  });
  mesh.handlers.register(REPORT, { receive: oneByOne((tx, peer, record) => follow(tx, merges, peer, record)) });

  mesh.handlers.register(NEW_TIP, {
    receive: oneByOne(async (tx, peer, { rig, into, commit }) => {
      if (layouts.get(rig)?.home !== peer.id || !isCommitId(commit) || !/^[^\s\p{Cc}]{1,255}$/u.test(into)) return;
      // A lane of its own, in which no seat's messages wait.
      const route = { from: { seat: NODE_SENDER, host: peer.id }, to: { seat: rig, host: self } };
      attachments.fetch(tx, { kind: "tip", owner: rig, files: [], ...route }, tx.seq(), `${commit} ${into}`);
    }),
  });
  attachments.onFetch.set("tip", async ({ owner: rig, fromHost: from, deferred }, signal) => {
    const [commit = "", branch] = deferred?.split(" ") ?? [];
    const folder = merges.planOf(rig)?.folder;
    const into = folder && (await Repository.find(folder, signal));
    if (into) await commits.fetch({ commit, from, into, ref: `refs/rig/${branch}` }, signal);
  });
}
