import { EventEmitter } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { eq } from "drizzle-orm";
import { attempt, RigError } from "../../api/errors.js";
import { LayoutRecord } from "../../api/gen/rigmesh/v1/layouts.js";
import { type Address, parseSeat } from "../../api/names.js";
import { needsManage } from "../../api/remote.js";
import type { Log } from "../../base/log.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Mesh } from "../hosts/mesh.js";
import type { RecordKind } from "../hosts/records.js";
import { checkLayout, Layout, type Move, merge, newsIn, type StoredLayout, withMoves } from "./layout.js";
import { notLinked, stillInUse } from "./lost-hosts.js";
import { MovedSeats } from "./moved-seats.js";
import { isSignedBy } from "./signature.js";
import { rigLayouts } from "./tables.js";

const LAYOUT: RecordKind<LayoutRecord> = { name: "rig.layout", codec: LayoutRecord, work: false, barrier: true };

interface Sender {
  id: string;
  manage: boolean;
}

/** The layouts of the rigs that span hosts, in memory, kept equal to their table. A rig on one host has none. */
export class Layouts extends EventEmitter<{ change: [rig: string] }> {
  /** Called inside the transaction that changes a layout, while `get` still gives the one from before. */
  readonly onChange: Array<(tx: Transaction, before: Layout | undefined, after: Layout) => Promise<void>> = [];
  /** Called inside the transaction that learns what a host made of a layout that it was sent. */
  readonly onAnswer: Array<(tx: Transaction, rig: string, host: string, refusal: RigError | undefined) => void> = [];
  /** Whether this host has a rig of that name which does not span hosts. */
  hasPlainRig: (name: string) => boolean = () => false;
  readonly self: string;
  /** Of the rigs that this host has no part in. */
  readonly movedSeats: MovedSeats;
  #rows = new Map<string, { layout: Layout; source: string }>();
  #linked = new Set<string>();

  constructor(
    private readonly store: Store,
    private readonly mesh: Mesh,
    private readonly log: Log,
  ) {
    super();
    this.self = mesh.self.id;
    this.movedSeats = new MovedSeats(mesh);
    mesh.movedFrom = (seat, host) => this.moveOutside(seat, host)?.host;
    mesh.placeOf = (seat) => this.hostOf(seat);
    const rigOn = (host: string): Layout | undefined =>
      this.all().find(({ workingHosts }) => workingHosts.includes(host));
    mesh.registry.explainUnknown = (host) => {
      const layout = rigOn(host);
      return layout && notLinked(layout, host, this.self);
    };
    mesh.membership.whyKeep = (host) => {
      const layout = rigOn(host);
      return layout && stillInUse(layout, host);
    };
    mesh.handlers.register(LAYOUT, {
      receive: async (tx, peer, arrivals) => {
        const answers: Array<RigError | undefined> = [];
        for (const { record } of arrivals) answers.push(await this.receive(tx, peer, record));
        return answers;
      },
      settle: async (tx, host, settlements) => {
        for (const { subject, outcome } of settlements)
          for (const hook of this.onAnswer)
            hook(tx, subject, host, outcome.kind === "refused" ? outcome.error : undefined);
      },
    });
    mesh.on("link", () => this.#greetNewLinks());
    store.on("recover", () => this.load().catch((err) => log.warn({ err }, "the layouts could not be read again")));
  }

  load(): Promise<void> {
    return this.store.write(async (tx) => {
      await this.movedSeats.load(tx);
      const rows = await tx.db.select().from(rigLayouts);
      tx.afterCommit(() => {
        this.#rows = new Map(rows.map(({ name, layout, source }) => [name, { layout: new Layout(layout), source }]));
        for (const { name } of rows) this.emit("change", name);
      });
    });
  }

  get(rig: string): Layout | undefined {
    const layout = this.#rows.get(rig)?.layout;
    return layout && this.#isLive(layout) ? layout : undefined;
  }

  all(): Layout[] {
    return [...this.#rows.keys()].sort().flatMap((rig) => this.get(rig) ?? []);
  }

  /** Also for a rig that was deleted, or has left this host. */
  row(rig: string): { layout: Layout; source: string } | undefined {
    return this.#rows.get(rig);
  }

  /** The layout of the rig that a seat's or a pool's name ends in. */
  of(seat: string): Layout | undefined {
    return this.#rows.size === 0 ? undefined : this.get(parseSeat(seat).rig);
  }

  /** Where a seat or a pool is, if its rig spans hosts and has it. */
  hostOf(seat: string): string | undefined {
    return this.of(seat)?.hostOf(seat);
  }

  /** The last known move of the seat whose address is `host`, in a rig that this host has no part in. */
  moveOutside(seat: string, host: string): Move | undefined {
    const move = this.movedSeats.find(seat, host);
    return move && !this.hostOf(seat) ? move : undefined;
  }

  /** This host, for a rig that does not span hosts. */
  homeOf(rig: string): string {
    return this.get(rig)?.home ?? this.self;
  }

  /** Whether a caller on another host is a seat of this rig, calling from where that seat is. */
  isSeatOf(rig: string, { seat, host }: Address): boolean {
    return this.get(rig)?.seats.some((each) => each.name === seat && each.host === host) ?? false;
  }

  /** Refuses a peer that may not start, stop or move the rig's seats here: all but its home and those with `manage`. */
  requireControl(rig: string, peer: Sender | undefined): void {
    if (peer && !peer.manage && this.get(rig)?.home !== peer.id) throw needsManage(this.self, peer.id);
  }

  /** The layout with all that is staged in `tx`. */
  async read(tx: Transaction, rig: string): Promise<Layout | undefined> {
    const layout = (await this.#readRow(tx, rig))?.layout;
    return layout && this.#isLive(layout) ? layout : undefined;
  }

  /** Records a move on this host alone; `announce` tells the others. One that is not the latest changes nothing. */
  async move(tx: Transaction, rig: string, move: Move): Promise<void> {
    const layout = await this.read(tx, rig);
    if (!layout) throw new RigError("rig_not_found", `${this.self} has no part in the rig ${rig}.`, "See `rig ps`.");
    if (move.epoch > layout.epochOf(move.name)) await this.save(tx, withMoves(layout.stored, [move]));
  }

  /** Sends the layout to the rig's other hosts, or to `hosts`. It waits in the outbox for those that are away. */
  async announce(tx: Transaction, rig: string, hosts?: string[]): Promise<void> {
    const row = await this.#readRow(tx, rig);
    if (!row) return;
    const record = { layout: row.layout.stored, reply: false };
    for (const host of hosts ?? row.layout.hosts) this.mesh.report(tx, host, LAYOUT, rig, record);
  }

  /** Stores a layout on this host alone. */
  async save(tx: Transaction, stored: StoredLayout, source?: string): Promise<Layout> {
    const { name } = stored;
    const before = await this.#readRow(tx, name);
    const row = { layout: new Layout(stored), source: source ?? before?.source ?? this.self };
    const earlier = await this.#readAll(tx);
    tx.delete(rigLayouts, name);
    tx.insert(rigLayouts, { name, layout: stored, source: row.source });
    const linked = this.mesh.registry.all().map(({ id }) => id);
    this.movedSeats.tell(tx, linked, await this.#readAll(tx), earlier);
    tx.afterCommit(() => this.#rows.set(name, row));
    tx.deferLaterWrites();
    const sameRig = before?.layout.stored.id === stored.id;
    for (const hook of this.onChange) await hook(tx, sameRig ? before?.layout : undefined, row.layout);
    tx.afterCommit(() => this.emit("change", name));
    return row.layout;
  }

  /** Refuses a rig whose name another has here. */
  nameClash({ name, id, roster }: StoredLayout, known = this.get(name)): RigError | undefined {
    // A host that has deleted its rig and made another may be heard before the deletion is.
    const isFree = known ? known.stored.id === id || known.origin === roster.origin : !this.hasPlainRig(name);
    if (isFree) return undefined;
    return new RigError(
      "rig_name_taken",
      `${this.self} has another rig named ${name}.`,
      `Give this one another name, or remove that one with \`rig down ${name} --delete\` on ${this.self}.`,
    );
  }

  /** Takes from a peer's layout what is newer and the peer's to say. Resolves to why it took none, if it should have. */
  async receive(tx: Transaction, peer: Sender, record: LayoutRecord): Promise<RigError | undefined> {
    const theirs = attempt(() => checkLayout(record.layout));
    if (theirs instanceof RigError) return theirs;
    const { name, roster } = theirs;
    const stored = (await this.#readRow(tx, name))?.layout;
    const known = stored?.stored.id === theirs.id ? stored : undefined;
    const signer = this.mesh.registry.get(roster.origin);
    const signed = signer?.manage === true && isSignedBy(theirs, signer.certificate);
    const denied = needsManage(this.self, peer.id);
    if (!known) {
      const isStale = stored?.origin === roster.origin && stored.stored.roster.version > roster.version;
      if (isStale || !this.#isLive(new Layout(theirs))) return undefined;
      if (!peer.manage && !signed) return denied;
    }
    const ours =
      known ?? new Layout({ ...theirs, intent: { version: 0, state: "down", fresh: false }, moves: [], guests: [] });
    if (!peer.manage && !ours.hosts.includes(peer.id) && !(signed && new Layout(theirs).hosts.includes(peer.id)))
      return denied;
    const merged = merge(ours, theirs, peer, this.self, signed);
    if (!known || !isDeepStrictEqual(merged, ours.stored)) {
      const clash = this.#isLive(new Layout(merged)) && this.nameClash(merged, await this.read(tx, name));
      if (clash) return clash;
      const newRoster = !known || merged.roster !== ours.stored.roster;
      const after = await this.save(tx, merged, newRoster ? peer.id : undefined);
      // A new roster goes ahead of any message to its seats. And whoever was given something may have passed it on, and
      // said so before we could believe it.
      const holders = newsIn(merged, ours.stored).moves?.flatMap(({ host }) => host || []) ?? [];
      const told = new Set(newRoster || after.home === this.self ? [...ours.hosts, ...after.hosts] : holders);
      told.delete(peer.id);
      await this.announce(tx, name, [...told]);
    }
    if (!record.reply && Object.keys(newsIn(merged, theirs)).length > 0)
      this.mesh.report(tx, peer.id, LAYOUT, name, { layout: merged, reply: true });
    const ignored = newsIn(theirs, merged);
    return peer.id === roster.origin && (ignored.roster ?? ignored.intent) ? denied : undefined;
  }

  #isLive(layout: Layout): boolean {
    return layout.stored.intent.state !== "deleted" && layout.hosts.includes(this.self);
  }

  async #readAll(tx: Transaction): Promise<Layout[]> {
    const rows = await tx.db.select().from(rigLayouts).orderBy(rigLayouts.name);
    return rows.map(({ layout }) => new Layout(layout)).filter((layout) => this.#isLive(layout));
  }

  async #readRow(tx: Transaction, rig: string): Promise<{ layout: Layout; source: string } | undefined> {
    const [row] = await tx.db.select().from(rigLayouts).where(eq(rigLayouts.name, rig));
    return row && { layout: new Layout(row.layout), source: row.source };
  }

  /** The outbox is not enough for a host that was restored from a backup, or was not yet linked when a change was made. */
  #greetNewLinks(): void {
    const linked = this.mesh.links().flatMap(({ state, peer }) => (state === "up" ? peer.id : []));
    const added = linked.filter((host) => !this.#linked.has(host));
    this.#linked = new Set(linked);
    if (added.length === 0 || this.all().length === 0) return;
    const greet = async (tx: Transaction): Promise<void> => {
      const layouts = await this.#readAll(tx);
      for (const { name, hosts } of layouts)
        await this.announce(
          tx,
          name,
          added.filter((host) => hosts.includes(host)),
        );
      this.movedSeats.tell(tx, added, layouts, []);
    };
    this.store.write(greet).catch((err) => this.log.warn({ err }, "the layouts could not be sent"));
  }
}
