import { RigError } from "../../api/errors.js";
import type { PartResult } from "../../api/gen/rigmesh/v1/spanning.js";
import { type Backoff, backoffMs } from "../../base/backoff.js";
import { ensure } from "../../base/collections.js";
import { Loop } from "../../base/loop.js";
import { KeyedMutex } from "../../base/mutex.js";
import type { Layout } from "../layouts/layout.js";
import { readPart } from "../seats/source.js";
import { definePartAlert, type PartAlert } from "./alerts.js";
import { isCloned, updateClone } from "./clone.js";
import type { Dependencies } from "./dependencies.js";
import { type Packs, parsePack } from "./packs.js";
import { RigFolder } from "./rig-folder.js";

const RETRY: Backoff = { firstMs: 250, maxMs: 60_000 };
const NOTHING: PartResult = { stopped: 0, seats: [], warnings: [] };

/**
 * Brings this host in line with each layout: fetches the rig's files, and starts or stops its seats here. Each `rig up`
 * and `rig down` is carried out once, however it is heard of, and again only if a crash or an error cut it short.
 */
export class OwnParts {
  /** By rig: the environment of the `rig up` here that made that version of its intent. */
  readonly callers = new Map<string, { intent: number; env: NodeJS.ProcessEnv }>();
  /** Clears up after seats that moved away and are no longer in the rig, while `part.json` still has them. Says what stays. */
  clearLeftBehind: (layout: Layout) => Promise<string[]> = async () => [];
  readonly alert: PartAlert;
  readonly #locks = new KeyedMutex();
  readonly #loops = new Map<string, Loop>();
  readonly #failures = new Map<string, number>();
  readonly #fetches = new Map<string, AbortController>();
  /** The layout often arrives ahead of the call that asks what came of it. */
  readonly #results = new Map<string, { intent: number; result: PartResult }>();
  #stopped = false;

  constructor(
    private readonly parts: Dependencies,
    private readonly packs: Packs,
  ) {
    this.alert = definePartAlert(parts);
  }

  start(): void {
    const { mesh, seats } = this.parts;
    seats.layouts.on("change", (rig) => {
      if (!seats.layouts.get(rig)?.up) {
        this.#fetches.get(rig)?.abort();
        seats.lifecycle.interrupt(rig);
      }
      this.#wake(rig);
    });
    mesh.on("link", () => {
      for (const rig of this.#failures.keys()) this.#wake(rig);
    });
    const parts = seats.registry.allRigs().filter(({ plan }) => plan.part);
    for (const { name } of [...seats.layouts.all(), ...parts]) this.#wake(name);
  }

  /** Does not wait for a seat that is slow to start: the next node goes on with it. */
  stop(): void {
    this.#stopped = true;
    for (const fetch of this.#fetches.values()) fetch.abort();
    for (const loop of this.#loops.values()) void loop.stop();
  }

  /** `arriving` are seats, or the rig's name for its home, that are about to move here and so need their files. */
  apply(rig: string, arriving: string[] = []): Promise<PartResult> {
    return this.#locks.run(rig, async () => {
      const layout = this.parts.seats.layouts.row(rig)?.layout;
      if (!layout) return NOTHING;
      const intent = layout.stored.intent.version;
      const result = await this.#apply(layout, arriving);
      if (result) this.#results.set(rig, { intent, result });
      const last = this.#results.get(rig);
      return last?.intent === intent ? last.result : NOTHING;
    });
  }

  #wake(rig: string): void {
    if (this.#stopped) return;
    const step = async (): Promise<void> => {
      const failure = await this.apply(rig).then(() => undefined, RigError.from);
      if (this.#stopped) return;
      const failures = failure ? (this.#failures.get(rig) ?? 0) + 1 : 0;
      if (failures === 0) this.#failures.delete(rig);
      else this.#failures.set(rig, failures);
      if (failure) loop.wakeIn(backoffMs(RETRY, failures));
      // The first failure may be no more than a newer layout that is on its way.
      if (failures !== 1) await this.alert.show(rig, failure);
    };
    const loop: Loop = ensure(this.#loops, rig, () => new Loop(`the rig ${rig}`, this.parts.log, step));
    loop.wake();
  }

  async #apply(layout: Layout, arriving: string[]): Promise<PartResult | undefined> {
    const { home, seats, work } = this.parts;
    const { registry, lifecycle, layouts } = seats;
    const { name, stored } = layout;
    const folder = new RigFolder(home, name);
    const record = registry.rig(name)?.plan.part ? registry.rig(name) : undefined;
    const down = async (forget: boolean): Promise<PartResult> => ({
      seats: [],
      ...(await lifecycle.down(name, forget)),
    });

    if (!layouts.get(name)) {
      if (!record) return undefined;
      const notes = await this.clearLeftBehind(layout);
      const result = await down(true);
      this.packs.prune(name);
      const kept = folder.clear().map((path) => `${path} stays, with whatever the seats made there.`);
      return { ...result, warnings: [...result.warnings, ...notes, ...kept] };
    }
    const { progress } = folder;
    const replaced = progress.id !== undefined && progress.id !== stored.id;
    const isDue = progress.intent !== stored.intent.version;
    if (!layout.up || replaced) {
      const result = record && (isDue || record.up) ? await down(false) : undefined;
      if (!layout.up && isDue) folder.advance({ intent: stored.intent.version });
      if (!layout.up && arriving.length === 0) return result;
    }
    if (!record && arriving.length === 0) return undefined;

    const isNewPack = progress.pack !== stored.roster.pack;
    const warnings = isNewPack ? await this.clearLeftBehind(layout) : [];
    if (isNewPack || arriving.length > 0) warnings.push(...(await this.#unpack(layout, arriving)));
    const source = readPart(folder.part);
    // A seat that moves here later is not started by a `rig up` from before it came.
    if (!record) folder.advance({ id: stored.id, intent: stored.intent.version });
    if (!isDue || !layout.up || !record || !source) return undefined;
    const caller = this.callers.get(name);
    const env = caller?.intent === stored.intent.version ? caller.env : process.env;
    const change = await lifecycle.up(source, { env, work, fresh: stored.intent.fresh || replaced });
    folder.advance({ id: stored.id, intent: stored.intent.version });
    return { stopped: 0, seats: change.seats, warnings: [...warnings, ...change.warnings] };
  }

  async #unpack(layout: Layout, arriving: string[]): Promise<string[]> {
    const { home, mesh, seats } = this.parts;
    const { name, origin, stored } = layout;
    const folder = new RigFolder(home, name);
    const fetch = new AbortController();
    this.#fetches.set(name, fetch);
    const finish = (warnings: string[]): string[] => {
      folder.advance({ pack: stored.roster.pack });
      this.packs.prune(name);
      return warnings;
    };
    const kept = folder.readPack(stored.roster.pack);
    if (origin === mesh.self.id && kept) {
      folder.writePart(parsePack(kept));
      return finish([]);
    }

    const hosts = new Set([seats.layouts.row(name)?.source ?? origin, origin, ...layout.workingHosts]);
    const reachable = [...hosts].filter((host) => mesh.findLink(host)?.state === "up");
    let failure: unknown;
    // What is here is enough if its commits are, as for a seat that moves back.
    for (const host of [...(kept ? [undefined] : []), ...reachable]) {
      try {
        const bytes = host ? await this.packs.fetch(layout, host, fetch.signal) : kept;
        if (bytes) return finish(await this.#write(layout, arriving, bytes, host ?? mesh.self.id, fetch.signal));
      } catch (error) {
        if (host) failure ??= error;
      }
    }
    const hint = `They come when ${origin} or another of its hosts is back.`;
    throw failure ?? new RigError("host_unreachable", `The files of ${name} have not reached ${mesh.self.id}.`, hint);
  }

  async #write(
    layout: Layout,
    arriving: string[],
    bytes: Buffer,
    from: string,
    signal: AbortSignal,
  ): Promise<string[]> {
    const { home, mesh, commits } = this.parts;
    const self = mesh.self.id;
    const [folder, pack] = [new RigFolder(home, layout.name), parsePack(bytes)];
    const seats = [...layout.seatsOn(self).map(({ name }) => name), ...arriving];
    if (layout.origin === self) {
      // A host that was restored from a backup has lost its pack, and still has the files that went into it.
      folder.writePack(layout.stored.roster.pack, bytes);
      folder.writePart(pack);
      return [];
    }
    const clones = folder.repositoriesFor(pack, seats, layout.home === self || arriving.includes(layout.name));
    const warnings: string[] = [];
    for (const repository of clones) {
      const into = folder.cloneOf(repository);
      if (from === self && isCloned(into)) continue;
      warnings.push(
        ...(await updateClone(into, repository, (commit) => commits.fetch({ commit, from, into }, signal))),
      );
    }
    folder.writePack(layout.stored.roster.pack, bytes);
    folder.unpack(pack, clones, seats);
    return warnings;
  }
}
