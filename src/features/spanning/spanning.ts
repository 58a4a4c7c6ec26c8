import { RigError } from "../../api/errors.js";
import type { DownResponse, RigChange } from "../../api/gen/rigmesh/v1/seats.js";
import type { PartRequest } from "../../api/gen/rigmesh/v1/spanning.js";
import { parseSeat } from "../../api/names.js";
import { KeyedMutex } from "../../base/mutex.js";
import { formatProblem } from "../../platform/files/problem.js";
import { introduce } from "../hosts/introductions.js";
import { Layout, newsIn, nextVersion, type StoredLayout, withMoves, withoutMovesTo } from "../layouts/layout.js";
import { refuseRemoval } from "../seats/lifecycle.js";
import { teamOf } from "../seats/part.js";
import type { UpOptions } from "../seats/relaunch.js";
import { type RigSource, readPart } from "../seats/source.js";
import type { SeatPlan } from "../seats/spec/plan.js";
import { checkMergeBranch } from "../seats/worktrees/merge-branch.js";
import { checkPart, type Trial } from "./check-part.js";
import type { Dependencies } from "./dependencies.js";
import { checkRepositories, draftLayout } from "./draft.js";
import { followLayouts } from "./follow-layout.js";
import { AWAY, applyOn, checkOn, throwRefusals, unlessAway } from "./other-hosts.js";
import { OwnParts } from "./own-part.js";
import { type SealedPack, sealPack } from "./pack.js";
import { Packs, parsePack } from "./packs.js";
import { place, refuseDisplacement } from "./placement.js";
import { type Outcomes, reportUp, warningsOf } from "./report.js";
import { receiveRestarts } from "./restart.js";
import { RigFolder } from "./rig-folder.js";

interface Reach {
  /** For a host that has no say over the rig's others. Its own part is always its operator's to stop or start. */
  hereOnly?: boolean;
}

/** `rig up` and `rig down` for a whole rig, on the host where they are typed. */
export class Spanning {
  readonly packs: Packs;
  readonly own: OwnParts;
  readonly self: string;
  /** Held from reading a layout until the next is stored, and not while seats start. */
  readonly changes = new KeyedMutex();

  constructor(readonly parts: Dependencies) {
    this.self = parts.mesh.self.id;
    this.packs = new Packs(parts);
    this.own = new OwnParts(parts, this.packs);
    followLayouts(parts);
    receiveRestarts(this);
  }

  start(): void {
    this.own.start();
    const { mesh, seats, log } = this.parts;
    const introduced = new Set<string>();
    // A host that was away during `rig up` may have got its part from another, which could introduce nobody.
    mesh.on("link", () => {
      for (const { origin, workingHosts, stored } of seats.layouts.all()) {
        for (const host of origin === this.self ? workingHosts : []) {
          const key = `${stored.id} ${stored.roster.version} ${host}`;
          if (mesh.findLink(host)?.state !== "up" || introduced.has(key)) continue;
          introduced.add(key);
          introduce(mesh, host, workingHosts).catch((err) => log.warn({ err, host }, "an introduction failed"));
        }
      }
    });
  }

  stop(): void {
    this.own.stop();
  }

  /** Brings a rig in line with its file, on whichever hosts that names. */
  async up(source: RigSource, options: UpOptions): Promise<RigChange> {
    const { mesh, seats, jobs } = this.parts;
    const { plan } = source;
    if (plan.part) return this.resume(plan.name, options, source.warnings);
    const resolve = (host: string | undefined): string => mesh.resolve(host ?? this.self);
    const { merge } = plan;
    // An absolute `cwd` is the home's own folder.
    const isFar = resolve(plan.host) !== this.self && plan.seats.some((s) => s.ownFolder && s.cwd === merge?.folder);
    if (merge && !isFar) await checkMergeBranch(merge, options.env);
    const named = [plan.host, ...plan.seats.flatMap(({ hosts = [] }) => hosts)];
    if (!seats.layouts.get(plan.name) && named.map(resolve).every((host) => host === this.self)) {
      // What is left of a deleted rig of that name goes first.
      await this.own.apply(plan.name);
      source.warnings.push(...(await jobs.check(source, options.env, "error")).map(formatProblem));
      return seats.lifecycle.up(source, options);
    }
    return this.#up(plan.name, options, source.warnings, async (before) => {
      const plain = before ? undefined : seats.registry.rig(plan.name)?.plan;
      const was = before ?? (plain && { home: this.self, seats: teamOf(plain, undefined, this.self) });
      const removed = await mesh.membership.removed();
      const kept = before && new Layout(withoutMovesTo(before.stored, removed));
      const placement = place(
        plan,
        before?.stored.roster.seats ?? was?.seats ?? [],
        resolve,
        kept?.moveOf(plan.name)?.host,
      );
      const sealed = await sealPack(source, this.self);
      const layout = draftLayout(this.parts, kept?.stored, sealed, placement, {
        state: "up",
        fresh: options.fresh ?? false,
      });
      const confirmed = Boolean(options.yes || options.plan);
      if (was && !confirmed) {
        if (before && before.origin !== this.self) throw fromAnotherHost(before);
        seats.lifecycle.checkSameProject(plan);
        refuseRemoval(
          plan.file,
          was.seats.flatMap(({ name }) => (layout.hostOf(name) ? [] : name)),
        );
        refuseDisplacement(plan.name, was, layout, removed);
      }
      source.warnings.push(
        ...sealed.warnings,
        ...(await checkRepositories(sealed.pack, confirmed, before && this.packs.of(before))),
      );
      return { layout, sealed };
    });
  }

  /** Starts a rig as it was last read, which its home may do too. */
  resume(rig: string, options: UpOptions & Reach, warnings: string[] = []): Promise<RigChange> {
    return this.#up(rig, options, warnings, async (before) => ({
      layout: new Layout(this.#intend(rig, before, "up", options.fresh)),
    }));
  }

  async down(rig: string, forget: boolean, { hereOnly }: Reach = {}): Promise<DownResponse> {
    const { mesh, seats } = this.parts;
    const layout = await this.changes.run(rig, () =>
      this.publish(this.#intend(rig, seats.layouts.get(rig), forget ? "deleted" : "down")),
    );
    // Hosts that seats have left have folders to account for, and nothing to be waited for.
    const left = forget ? layout.hosts.filter((host) => mesh.findLink(host)?.state === "up") : [];
    const hosts = hereOnly ? [this.self] : [...new Set([...layout.workingHosts, this.self, ...left])];
    const outcomes = await Promise.all(hosts.map((host) => unlessAway(mesh, host, () => this.applyOn(host, layout))));
    const warnings = warningsOf(
      new Map(hosts.map((host, index) => [host, outcomes[index] ?? AWAY])),
      this.self,
      "Its seats stop when it is back.",
    );
    const counts = outcomes.map((outcome) => (outcome === AWAY || outcome instanceof RigError ? 0 : outcome.stopped));
    return { name: rig, stopped: counts.reduce((sum, count) => sum + count, 0), deleted: forget, warnings };
  }

  /** A seat as it would run on this host, which `extendTo` has given the rig. Its `cwd` is not yet in its worktree. */
  planOf(seat: string): SeatPlan {
    const { rig } = parseSeat(seat);
    const plan = readPart(new RigFolder(this.parts.home, rig).part)?.plan.seats.find(({ name }) => name === seat);
    if (plan) return plan;
    throw new RigError(
      "unknown_destination_seat",
      `${this.self} has not been given ${seat}.`,
      `Run \`rig up ${rig}\`.`,
    );
  }

  /** What this host would do with `layout`, whose pack it has or can get from `from`. */
  async checkHere(trial: Omit<Trial, "pack">, from?: string): Promise<RigChange> {
    const { layout } = trial;
    const bytes =
      this.packs.local(layout.name, layout.stored.roster.pack) ??
      (await this.packs.fetch(layout, from ?? layout.origin, new AbortController().signal));
    return checkPart(this.parts, { ...trial, pack: parsePack(bytes) });
  }

  async #up(
    rig: string,
    options: UpOptions & Reach,
    warnings: string[],
    draft: (before: Layout | undefined) => Promise<{ layout: Layout; sealed?: SealedPack }>,
  ): Promise<RigChange> {
    const { mesh, seats } = this.parts;
    const { layout, before, checks } = await this.changes.run(rig, async () => {
      const before = seats.layouts.get(rig);
      const { layout, sealed } = await draft(before);
      // A host that was removed for good must not keep the file from dropping it.
      const left = before?.workingHosts.filter((host) => mesh.registry.get(host)) ?? [];
      const hosts = options.hereOnly ? [this.self] : [...new Set([this.self, ...layout.workingHosts, ...left])];
      const strangers = sealed ? layout.workingHosts : [];
      const request = { layout: layout.stored, arriving: [], needsLogin: false };
      const check = (host: string): Promise<RigChange> =>
        host === this.self
          ? this.checkHere({ ...request, layout, env: options.env })
          : checkOn(mesh, host, request, strangers);
      const checkAndPublish = async (): Promise<{ layout: Layout; before: Layout | undefined; checks: Outcomes }> => {
        const checks = await this.#onEach(hosts, check);
        throwRefusals([...checks.values()]);
        if (options.plan) return { layout, before, checks };
        if (sealed) await this.packs.keep(rig, sealed);
        const present = strangers.filter((host) => host !== this.self && checks.get(host) !== AWAY);
        await Promise.all(present.map((host) => unlessAway(mesh, host, () => introduce(mesh, host, strangers))));
        this.own.callers.set(rig, { intent: layout.stored.intent.version, env: options.env });
        return { layout: await this.publish(layout.stored), before, checks };
      };
      return sealed ? this.packs.offering(rig, sealed, hosts, checkAndPublish) : checkAndPublish();
    });
    const note = options.plan ? "It could not be checked." : "It gets its part when it is back.";
    if (options.plan) return reportUp(layout, before, checks, [...warnings, ...warningsOf(checks, this.self, note)]);
    const outcomes = await this.#onEach([...checks.keys()], (host) => this.applyOn(host, layout));
    const found: Outcomes = new Map([...checks].filter(([, outcome]) => outcome !== AWAY));
    const all = [...warnings, ...warningsOf(found, this.self, note), ...warningsOf(outcomes, this.self, note)];
    return reportUp(layout, before, outcomes, all);
  }

  async #onEach<T>(
    hosts: string[],
    work: (host: string) => Promise<T>,
  ): Promise<Map<string, T | RigError | typeof AWAY>> {
    const ask = async (host: string) => [host, await unlessAway(this.parts.mesh, host, () => work(host))] as const;
    return new Map(await Promise.all(hosts.map(ask)));
  }

  applyOn(host: string, { name, stored }: Layout, arriving: string[] = []): ReturnType<typeof applyOn> {
    const request: PartRequest = { layout: stored, arriving };
    return host === this.self ? this.own.apply(name, arriving) : applyOn(this.parts.mesh, host, request);
  }

  #intend(
    rig: string,
    layout: Layout | undefined,
    state: StoredLayout["intent"]["state"],
    fresh = false,
  ): StoredLayout {
    if (!layout) throw new RigError("rig_not_found", `The rig ${rig} has been deleted.`, "See `rig ps`.");
    const { stored } = layout;
    const now = Math.max(this.parts.store.clock.now(), stored.roster.version + 1);
    return { ...stored, intent: { version: nextVersion(stored.intent, now), state, fresh } };
  }

  /** Stores a layout and queues it for the rig's hosts, also those that it drops. What was heard meanwhile is kept. */
  publish(draft: StoredLayout): Promise<Layout> {
    const { layouts } = this.parts.seats;
    return this.parts.store.write(async (tx) => {
      const now = await layouts.read(tx, draft.name);
      const { moves = [], guests = [], ...later } = now ? newsIn(now.stored, draft) : {};
      const layout = await layouts.save(
        tx,
        withMoves({ ...draft, ...later, guests: [...draft.guests, ...guests] }, moves),
      );
      await layouts.announce(tx, draft.name, [...new Set([...(now?.hosts ?? []), ...layout.hosts])]);
      return layout;
    });
  }
}

function fromAnotherHost({ name, origin, stored }: Layout): RigError {
  return new RigError(
    "rig_name_taken",
    `A rig named ${name} spans this host, and comes from ${stored.roster.file} on ${origin}.`,
    `Give this one another name, start that one with \`rig up ${name}\`, or add --yes to run it from this file from now on.`,
  );
}
