import { RigError } from "../../api/errors.js";
import type { BranchTip, Merge, SubmitMergeRequest } from "../../api/gen/rigmesh/v1/merges.js";
import { checkMergeId, mintMergeId } from "../../api/ids.js";
import { parseSeat } from "../../api/names.js";
import { needsManage } from "../../api/remote.js";
import { MergeRpc } from "../../api/services.js";
import { targetOf } from "../../api/targets.js";
import { SEND_WAIT_MS } from "../../api/verbs/common.js";
import { Git } from "../../platform/git/git.js";
import { type Call, type Route, route } from "../../platform/grpc/route.js";
import { findItem } from "../queue/find.js";
import { diffMerge } from "./diff.js";
import { fastForward } from "./fast-forward.js";
import { loadMerge } from "./merge-store.js";
import type { Merges } from "./merges.js";
import { findQueue, onlyQueue, rigsWithQueue, submit } from "./submit.js";
import type { MergeRow } from "./tables.js";

const MOST_ENDED = 10_000;

export function mergeRoutes({ merges }: { merges: Merges }): Route[] {
  const { self, mesh, commits, layouts, entries, parts } = merges;
  const { store } = parts;

  async function entryAfter(id: string, seen: string, waitMs: number, signal: AbortSignal): Promise<Merge | undefined> {
    const read = async (): Promise<Merge | undefined> =>
      (entries.open.get(id) ?? (await loadMerge(store.db, id)))?.entry;
    const entry = await read();
    if (entry?.state !== seen) return entry;
    const changed = () => read().then((now) => (now?.state === seen ? undefined : now));
    return (await entries.changed.until([id], waitMs, signal, changed)) ?? read();
  }

  async function requireMerge(id: string): Promise<MergeRow> {
    const row = await loadMerge(store.db, checkMergeId(id));
    if (!row)
      throw new RigError("invalid_argument", `There is no ${id} on ${self}.`, "See `rig merge ls --all-hosts`.");
    return row;
  }

  /** The host that has the commits of what is submitted. */
  async function hostOfChange({ what, host }: SubmitMergeRequest): Promise<string> {
    if (what?.includes("@")) return mesh.locate(targetOf(what, layouts.of(what) ? undefined : host), "allowed").host;
    const item = what === undefined ? undefined : await findItem(store.db, what);
    return what === undefined || item ? self : mesh.resolve(host ?? self);
  }

  function checkPeer({ what = "", rig = parseSeat(targetOf(what).seat).rig }: SubmitMergeRequest, call: Call): void {
    const { peer, caller } = call;
    if (!peer || peer.manage) return;
    const isOfRig = layouts.of(targetOf(what).seat)?.name === rig;
    if (!isOfRig || !(layouts.homeOf(rig) === peer.id || layouts.isSeatOf(rig, caller)))
      throw needsManage(self, peer.id);
  }

  async function lendTip(named: string | undefined, peer: Call["peer"]): Promise<BranchTip> {
    if (peer && !peer.manage && !layouts.get(named ?? "")?.hosts.includes(peer.id)) throw needsManage(self, peer.id);
    const tip = await merges.tipOf(named || onlyQueue(merges));
    await commits.pin(merges.git(tip.rig).folder, tip.commit);
    if (peer) await store.write((tx) => commits.lend(tx, tip.commit, peer.id));
    return tip;
  }

  return [
    route(MergeRpc.submit, async (given, call, forward) => {
      const request = { ...given, id: checkMergeId(given.id || mintMergeId()) };
      const known = await entryAfter(request.id, request.seen, request.waitMs, call.signal);
      if (known) return known;
      checkPeer(request, call);
      const host = call.peer ? self : await hostOfChange(request);
      if (host !== self) return forward(host, { ...request, host: undefined, directory: undefined });
      if (request.what === undefined && (call.peer || !request.directory))
        throw new RigError("invalid_argument", "Say what to merge.", "Name an item that has a change, or a seat.");
      const id = await submit(merges, call.peer ? { ...request, directory: undefined } : request, call.caller);
      // A refusal by the queue's host is worth a short wait.
      const queue = entries.open.get(id)?.entry.host ?? self;
      const waitMs = queue !== self && (await mesh.link(queue).reach(SEND_WAIT_MS)) ? SEND_WAIT_MS : 0;
      const entry = await entryAfter(id, "sending", waitMs, call.signal);
      if (!entry) throw new Error(`${id} was not stored`);
      return entry;
    }),

    route(MergeRpc.list, async ({ rig, limit }, { peer }, forward) => {
      const ended = await entries.latestEnded(rig, Math.min(limit, MOST_ENDED));
      const own = [...(rig === undefined ? entries.open.values() : entries.openIn(rig)), ...ended].map(
        (row) => row.entry,
      );
      const elsewhere = rigsWithQueue(merges).filter(
        (each) => !peer && each === (rig ?? each) && !merges.queueOf(each),
      );
      // While a home is away, the copies here are all that is known.
      const asked = elsewhere.map((each) => forward(layouts.homeOf(each), { rig: each, limit }).catch(() => undefined));
      const theirs = (await Promise.all(asked)).flatMap((list) => list?.merges ?? []);
      const ids = new Set(theirs.map(({ id }) => id));
      return { merges: [...own.filter(({ id }) => !ids.has(id)), ...theirs] };
    }),

    route(MergeRpc.show, async ({ id }) => (await requireMerge(id)).entry),
    route(MergeRpc.diff, async ({ id }, call) => diffMerge(merges, await requireMerge(id), call)),

    route(MergeRpc.tip, ({ rig }, { peer }) => lendTip(rig, peer)),

    route(MergeRpc.pull, async (request, { caller, signal }) => {
      const { directory } = request;
      const queue = await findQueue(merges, request, [caller.seat]);
      const { rig, into, commit } =
        queue.host === self
          ? await lendTip(queue.rig, undefined)
          : await mesh.ask(queue.host, MergeRpc.tip, queue, signal);
      await commits.fetch({ commit, from: queue.host, into: directory, ref: `refs/rig/${into}` }, signal);
      const git = new Git(directory, process.env);
      const before = await fastForward(git, into, commit);
      return { rig, into, before, commit, commits: await git.countCommits(commit, ...(before ? [`^${before}`] : [])) };
    }),

    route(MergeRpc.hasQueue, (_request, { caller }) => ({
      hasQueue: rigsWithQueue(merges).some((rig) => caller.operator || rig === parseSeat(caller.seat).rig),
    })),
  ];
}
