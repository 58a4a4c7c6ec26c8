import { RigError } from "../../api/errors.js";
import type { DiffResponse } from "../../api/gen/rigmesh/v1/commits.js";
import { needsManage } from "../../api/remote.js";
import { CommitRpc } from "../../api/services.js";
import { isOpen } from "../../api/vocabulary.js";
import { isSeatsOwn } from "../../base/is-within.js";
import { holdsSecrets } from "../../base/secret-files.js";
import { diffCommits, diffFiles } from "../../platform/git/diff.js";
import { notARepository } from "../../platform/git/repository.js";
import { findBase, OWN_BRANCH, readerOf } from "../../platform/git/work.js";
import { findCheckout, realPath } from "../../platform/git/worktree.js";
import { type Call, type Route, route } from "../../platform/grpc/route.js";
import type { Seats } from "../seats/seats.js";
import type { SeatPlan } from "../seats/spec/plan.js";
import { changeOf } from "./item.js";
import type { Queue } from "./queue.js";

function declaredBase(plan: SeatPlan | undefined): string | undefined {
  if (!plan?.worktree) return undefined;
  return (typeof plan.worktree === "object" && plan.worktree.base) || OWN_BRANCH;
}

export function branchRoutes({ home, queue, seats }: { home: string; queue: Queue; seats: Seats }): Route[] {
  const { commits, mesh, self } = queue.itemStore;

  async function diffSeat(name: string, stat: boolean, { signal }: Call): Promise<DiffResponse> {
    const { plan } = seats.registry.requireSeat(name);
    const reader = await readerOf(plan.cwd, signal);
    const [checkout, commit, branch] = await Promise.all([
      findCheckout(reader),
      reader.commit("HEAD"),
      reader.ask("symbolic-ref", "--quiet", "HEAD"),
    ]);
    if (!checkout) throw notARepository(plan.cwd);
    const [own, realHome] = [realPath(plan.cwd), realPath(home)];
    // The repository may be one of a whole home folder, with keys beside the seat's work.
    const isShown = (path: string): boolean => isSeatsOwn(path, own, realHome) && !holdsSecrets(path);
    const base = commit && ((await findBase(reader, commit, branch, declaredBase(plan))) ?? commit);
    return { base, commit, ...(await diffFiles(reader, checkout, base, { stat, isShown })) };
  }

  async function diffItem(id: string, stat: boolean, { peer, signal }: Call): Promise<DiffResponse> {
    const item = await queue.require(id);
    const change = changeOf(item);
    if (!change) throw new RigError("no_change", `${id} carries no change.`, "Send one with --branch.");
    if (item.fetching && isOpen(item.state) && item.sourceHost !== self) {
      const message = `The commits of ${id} are still on their way from ${item.sourceHost}.`;
      throw new RigError("no_change", message, `Wait for them, or add --host ${item.sourceHost}.`);
    }
    const { commit, base } = change;
    // Its sender chose both ends, and could otherwise read any commit here whose id it has learned.
    if (peer && !peer.manage && (await commits.refsTo(commit)).some(({ fromHost }) => fromHost === peer.id))
      throw new RigError(needsManage(self, peer.id).code, `${peer.id} sent this change itself.`, "Leave out --host.");
    const { git } = await commits.repositoryOf(commit, signal);
    return { base, commit, ...(await diffCommits(git, base, commit, stat)) };
  }

  return [
    route(CommitRpc.take, async ({ revision: ref, directory, unattended, forHost }, { caller, signal }) => {
      const host = mesh.resolve(forHost ?? self);
      const plan = caller.inSeat ? seats.registry.requireSeat(caller.seat).plan : undefined;
      const folder = unattended && plan ? plan.cwd : directory;
      const change = await commits.take(folder, { ref, base: declaredBase(plan), signal });
      if (host !== self) await commits.lendForCall(change.commit, host);
      return { ref: "", ...change };
    }),
    route(CommitRpc.diff, ({ target, stat }, call) => (target.includes("@") ? diffSeat : diffItem)(target, stat, call)),
  ];
}
