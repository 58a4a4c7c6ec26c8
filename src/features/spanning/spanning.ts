import { RigError } from "../../api/errors.js";
import type { DownResponse, RigChange, SeatChange } from "../../api/gen/rigmesh/v1/seats.js";
import { type PartRequest, RestartRecord } from "../../api/gen/rigmesh/v1/spanning.js";
import { parseSeat } from "../../api/names.js";
import { KeyedMutex } from "../../base/mutex.js";
import { formatProblem } from "../../platform/files/problem.js";
import type { Call } from "../../platform/grpc/route.js";
import { introduce } from "../hosts/introductions.js";
import type { RecordKind } from "../hosts/records.js";
import { Layout, nextVersion, type StoredLayout, withMoves } from "../layouts/layout.js";
import { refuseRemoval, type UpOptions } from "../seats/lifecycle.js";
import { teamOf } from "../seats/part.js";
import { type RigSource, readPart, rereadFile } from "../seats/source.js";
import type { SeatPlan } from "../seats/spec/plan.js";
import { checkPart } from "./check-part.js";
import type { Dependencies } from "./dependencies.js";
import { checkRepositories, draftLayout } from "./draft.js";
import { followLayouts } from "./follow-layout.js";
import { AWAY, applyOn, checkOn, onHost, throwRefusals, unlessAway } from "./other-hosts.js";
import { OwnParts } from "./own-part.js";
import { type SealedPack, sealPack } from "./pack.js";
import { Packs, parsePack } from "./packs.js";
import { place, refuseDisplacement } from "./placement.js";
import { type Outcomes, reportUp, warningsOf } from "./report.js";
import { RigFolder } from "./rig-folder.js";

const RESTART: RecordKind<RestartRecord> = { name: "rig.restart", codec: RestartRecord, work: false };

/** `rig up`, `down` and `restart` for a whole rig, on the host where they are typed. */
export class Spanning {
  readonly packs: Packs;
  readonly own: OwnParts;
  readonly self: string;
  /** Held from reading a layout until the next is stored, and not while seats start. */
  readonly #changes = new KeyedMutex();

  constructor(readonly parts: Dependencies) {
    this.self = parts.mesh.self.id;
    this.packs = new Packs(parts);
    this.own = new OwnParts(parts, this.packs);
    followLayouts(parts);
    parts.mesh.handlers.register(RESTART, {
      receive: async (tx, peer, arrivals) =>
        arrivals.map(({ record }) => {
          tx.afterCommit(
            () => void this.restartHere(record, peer).catch((err) => parts.log.warn({ err }, "a restart failed")),
          );
          return undefined;
        }),
    });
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
      const placement = place(plan, before?.stored.roster.seats ?? was?.seats ?? [], resolve);
      const sealed = await sealPack(source, this.self);
      const layout = draftLayout(this.parts, before?.stored, sealed, placement, {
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
        refuseDisplacement(plan.name, was, layout);
      }
      source.warnings.push(...sealed.warnings, ...(await checkRepositories(sealed.pack, confirmed)));
      return { layout, sealed };
    });
  }

  /** Starts a rig as it was last read, which its home may do too. */
  resume(rig: string, options: UpOptions, warnings: string[] = []): Promise<RigChange> {
    return this.#up(rig, options, warnings, async (before) => ({
      layout: new Layout(this.#intend(rig, before, "up", options.fresh)),
    }));
  }

  async down(rig: string, forget: boolean): Promise<DownResponse> {
    const { mesh, seats } = this.parts;
    const layout = await this.#changes.run(rig, () =>
      this.#publish(this.#intend(rig, seats.layouts.get(rig), forget ? "deleted" : "down")),
    );
    const hosts = [...new Set([...layout.workingHosts, this.self])];
    const outcomes = await Promise.all(hosts.map((host) => unlessAway(mesh, host, () => this.#applyOn(host, layout))));
    const warnings = warningsOf(
      new Map(hosts.map((host, index) => [host, outcomes[index] ?? AWAY])),
      this.self,
      "Its seats stop when it is back.",
    );
    const counts = outcomes.map((outcome) => (outcome === AWAY || outcome instanceof RigError ? 0 : outcome.stopped));
    return { name: rig, stopped: counts.reduce((sum, count) => sum + count, 0), deleted: forget, warnings };
  }

  /** On the host that has the file, the seat starts as that now describes it. */
  async restart(
    known: Layout,
    request: RestartRecord,
    env: NodeJS.ProcessEnv,
    check?: () => Promise<void>,
  ): Promise<SeatChange> {
    const { mesh, store, seats } = this.parts;
    const seat = known.seats.find(({ name }) => name === request.seat) ?? seats.registry.requireSeat(request.seat).plan;
    const host = known.hostOf(seat.name) ?? this.self;
    if (!known.up)
      throw new RigError("seat_not_running", `The rig ${known.name} is stopped.`, `Run \`rig up ${known.name}\`.`);
    const layout =
      known.origin === this.self
        ? await this.#changes.run(known.name, () => this.#refresh(known.name, seat.name))
        : known;
    if (host === this.self) {
      await this.own.apply(layout.name);
      return { ...(await seats.lifecycle.restart(seat.name, { env, fresh: request.fresh }, check)), host };
    }
    // Only a restart that is known not to have begun is queued, or the seat could be restarted twice.
    if ([layout.home, layout.origin].includes(this.self) && (await unlessAway(mesh, host, async () => {})) === AWAY) {
      await store.write((tx) => mesh.report(tx, host, RESTART, seat.name, request));
      return {
        sessionName: seat.name,
        runtime: seat.runtime,
        host,
        outcome: "waiting",
        detail: `it restarts when ${host} is back`,
      };
    }
    const {
      seats: [change],
    } = await applyOn(mesh, host, { layout: layout.stored, arriving: [], restart: request });
    return { sessionName: seat.name, runtime: seat.runtime, outcome: "failed", ...change, host };
  }

  async restartHere({ seat, fresh }: RestartRecord, peer: Call["peer"]): Promise<SeatChange> {
    const { layouts, lifecycle } = this.parts.seats;
    const { rig } = parseSeat(seat);
    layouts.requireControl(rig, peer);
    await this.own.apply(rig);
    return lifecycle.restart(seat, { fresh, env: process.env });
  }

  /** Throws what `host` lacks to take these seats, or the rig's home if its name is among them. It changes nothing. */
  async check(rig: string, arriving: string[], host: string): Promise<void> {
    const { layout, sealed } = await this.#layoutForMove(rig, host);
    await this.#checkGuest(layout, sealed, arriving, host);
  }

  /** Resolves once `host` has the rig's layout, files and clones for `arriving`, and knows its other hosts. */
  async extend(rig: string, arriving: string[], host: string): Promise<void> {
    const { mesh, home, seats } = this.parts;
    const layout = await this.#changes.run(rig, async () => {
      const before = seats.layouts.get(rig);
      const { layout, sealed } = await this.#layoutForMove(rig, host);
      await this.#checkGuest(layout, sealed, arriving, host);
      if (before?.workingHosts.includes(host)) return before;
      const others = layout.workingHosts.filter((each) => each !== this.self && each !== host);
      if (host !== this.self) {
        const introductions = [introduce(mesh, host, others), ...others.map((each) => introduce(mesh, each, [host]))];
        // Those of a host that the rig has been on were made then, and may not be ours to make.
        await (before?.hosts.includes(host) ? Promise.allSettled(introductions) : Promise.all(introductions));
      }
      if (!sealed) return this.#publish(layout.stored);
      return this.packs.offering(rig, sealed, [], async () => {
        await this.packs.keep(rig, sealed);
        // Its seats are as they should be, so the new layout starts none.
        const folder = new RigFolder(home, rig);
        folder.writePart({ ...sealed.pack, warnings: [] });
        folder.advance({ id: layout.stored.id, intent: layout.stored.intent.version, pack: sealed.sha256 });
        return this.#publish(layout.stored);
      });
    });
    await this.#applyOn(host, layout, arriving).catch((error) => Promise.reject(onHost(host, error)));
  }

  /** A seat as it would run on this host, which `extend` has given the rig. Its `cwd` is not yet in its worktree. */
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
  async checkHere(layout: Layout, arriving: string[], env: NodeJS.ProcessEnv, from?: string): Promise<RigChange> {
    const bytes =
      this.packs.local(layout.name, layout.stored.roster.pack) ??
      (await this.packs.fetch(layout, from ?? layout.origin, new AbortController().signal));
    return checkPart(this.parts, { layout, pack: parsePack(bytes), arriving, env });
  }

  async #up(
    rig: string,
    options: UpOptions,
    warnings: string[],
    draft: (before: Layout | undefined) => Promise<{ layout: Layout; sealed?: SealedPack }>,
  ): Promise<RigChange> {
    const { mesh, seats } = this.parts;
    const { layout, before, checks } = await this.#changes.run(rig, async () => {
      const before = seats.layouts.get(rig);
      const { layout, sealed } = await draft(before);
      const hosts = [...new Set([this.self, ...layout.workingHosts, ...(before?.workingHosts ?? [])])];
      const strangers = sealed ? layout.workingHosts : [];
      const request = { layout: layout.stored, arriving: [] };
      const check = (host: string): Promise<RigChange> =>
        host === this.self ? this.checkHere(layout, [], options.env) : checkOn(mesh, host, request, strangers);
      const checkAndPublish = async (): Promise<{ layout: Layout; before: Layout | undefined; checks: Outcomes }> => {
        const checks = await this.#onEach(hosts, check);
        throwRefusals([...checks.values()]);
        if (options.plan) return { layout, before, checks };
        if (sealed) await this.packs.keep(rig, sealed);
        const present = strangers.filter((host) => host !== this.self && checks.get(host) !== AWAY);
        await Promise.all(present.map((host) => unlessAway(mesh, host, () => introduce(mesh, host, strangers))));
        this.own.callers.set(rig, { intent: layout.stored.intent.version, env: options.env });
        return { layout: await this.#publish(layout.stored), before, checks };
      };
      return sealed ? this.packs.offering(rig, sealed, hosts, checkAndPublish) : checkAndPublish();
    });
    const note = options.plan ? "It could not be checked." : "It gets its part when it is back.";
    if (options.plan) return reportUp(layout, before, checks, [...warnings, ...warningsOf(checks, this.self, note)]);
    const outcomes = await this.#onEach([...checks.keys()], (host) => this.#applyOn(host, layout));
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

  #applyOn(host: string, { name, stored }: Layout, arriving: string[] = []): ReturnType<typeof applyOn> {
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

  /** Stores a layout and queues it for the rig's hosts, also those that it drops. Moves made meanwhile are kept. */
  #publish(draft: StoredLayout): Promise<Layout> {
    const { layouts } = this.parts.seats;
    return this.parts.store.write(async (tx) => {
      const now = await layouts.read(tx, draft.name);
      const guests = [...new Set([...(now?.stored.guests ?? []), ...draft.guests])];
      const layout = await layouts.save(tx, withMoves({ ...draft, guests }, now?.stored.moves ?? []));
      await layouts.announce(tx, draft.name, [...new Set([...(now?.hosts ?? []), ...layout.hosts])]);
      return layout;
    });
  }

  /** Gives the rig's hosts one seat's plan as the file now has it. The rig keeps its seats, its places and its jobs. */
  async #refresh(rig: string, seat: string): Promise<Layout> {
    const { registry, layouts } = this.parts.seats;
    await this.own.apply(rig);
    const record = registry.requireRig(rig);
    const [layout, source, last] = [layouts.get(rig), rereadFile(record), readPart(record.plan.part ?? "")?.plan];
    if (!layout) throw new RigError("rig_not_found", `The rig ${rig} has been deleted.`, "See `rig ps`.");
    if (source.plan.part || !last) return layout;
    const wanted = source.plan.seats.find(({ name }) => name === seat);
    if (!wanted)
      throw new RigError(
        "unknown_destination_seat",
        `${source.plan.file} no longer has ${seat}.`,
        `Run \`rig up ${rig}\`.`,
      );
    const seats = last.seats.map((each) => (each.name === seat ? wanted : each));
    const sealed = await sealPack({ ...source, plan: { ...source.plan, seats, jobs: last.jobs } }, this.self);
    if (sealed.sha256 === layout.stored.roster.pack) return layout;
    await checkRepositories(sealed.pack, false);
    return this.packs.offering(rig, sealed, [], async () => {
      await this.packs.keep(rig, sealed);
      return this.#publish(draftLayout(this.parts, layout.stored, sealed, layout.stored.roster).stored);
    });
  }

  /** The rig's layout with `host` as a guest. A rig that is on this host alone gets its first. */
  async #layoutForMove(rig: string, host: string): Promise<{ layout: Layout; sealed?: SealedPack }> {
    const { layouts, registry } = this.parts.seats;
    const withGuest = ({ stored, hosts }: Layout): Layout =>
      new Layout({ ...stored, guests: hosts.includes(host) ? stored.guests : [...stored.guests, host] });
    const known = layouts.get(rig);
    if (known) return { layout: withGuest(known) };
    const record = registry.requireRig(rig);
    const sealed = await sealPack(rereadFile(record), this.self);
    await checkRepositories(sealed.pack, false);
    const placement = { home: this.self, seats: teamOf(record.plan, undefined, this.self) };
    const intent = { state: record.up ? "up" : "down", fresh: false } as const;
    return { layout: withGuest(draftLayout(this.parts, undefined, sealed, placement, intent)), sealed };
  }

  async #checkGuest(layout: Layout, sealed: SealedPack | undefined, arriving: string[], host: string): Promise<void> {
    const { mesh, seats } = this.parts;
    const sha256 = layout.stored.roster.pack;
    const bytes = sealed?.bytes ?? this.packs.local(layout.name, sha256);
    const strangers = seats.layouts.get(layout.name)?.hosts.includes(host) ? [] : layout.workingHosts;
    const check = (): Promise<RigChange> =>
      host === this.self
        ? this.checkHere(layout, arriving, process.env)
        : checkOn(mesh, host, { layout: layout.stored, arriving }, strangers);
    await (bytes ? this.packs.offering(layout.name, { sha256, bytes }, [host], check) : check()).catch((error) =>
      Promise.reject(onHost(host, error)),
    );
  }
}

function fromAnotherHost({ name, origin, stored }: Layout): RigError {
  return new RigError(
    "rig_name_taken",
    `A rig named ${name} spans this host, and comes from ${stored.roster.file} on ${origin}.`,
    `Give this one another name, start that one with \`rig up ${name}\`, or add --yes to run it from this file from now on.`,
  );
}
