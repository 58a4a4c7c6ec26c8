import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { RigError } from "../../api/errors.js";
import type { Target } from "../../api/gen/rigmesh/v1/common.js";
import { type Address, OPERATOR, triple } from "../../api/names.js";
import { decode, encode, type Method, pathOf } from "../../api/rpc.js";
import { checkBareSeat, hostConflict, teachingRefusal } from "../../api/targets.js";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import type { Invocation } from "../../platform/grpc/multiplexer.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { BOOT_IDS_KEPT, Clones } from "./clones.js";
import type { Identity } from "./identity.js";
import { Link } from "./link.js";
import type { LinkContext } from "./link-context.js";
import { Membership, type MeshSettings } from "./membership.js";
import { Outbox } from "./outbox.js";
import { notPaired, PeerServer } from "./peer-server.js";
import { answerComparison, type Comparison } from "./reconcile.js";
import { RecordHandlers, type RecordKind } from "./records.js";
import { Registry } from "./registry.js";
import { Relay } from "./relay.js";
import type { StreamHandler } from "./streams.js";
import { identity } from "./tables.js";
import { lost } from "./wire.js";

const ANNOUNCE_DELAY_MS = 20;

/** This host's links. Features register their records with `handlers` before `start`. */
export class Mesh extends EventEmitter<{
  /** A link's state has changed, from connecting to down too, or from relayed to direct. */
  link: [];
}> {
  readonly registry: Registry;
  readonly handlers: RecordHandlers;
  readonly outbox: Outbox;
  readonly server: PeerServer;
  readonly membership: Membership;
  readonly clones: Clones;
  readonly relay: Relay;
  /** The byte streams that peers may open, by name. */
  readonly streams = new Map<string, StreamHandler>();
  /** The host of a seat or pool whose rig spans hosts. */
  placeOf: (seat: string) => string | undefined = () => undefined;
  /** Where a seat has gone from its address on `host`, if this host is outside its rig and has been told. */
  movedFrom: (seat: string, host: string) => string | undefined = () => undefined;
  readonly #comparisons: Comparison[] = [];
  readonly #links = new Map<string, Link>();
  readonly #reload: Loop;
  readonly #announcer: Loop;
  #announced = "";
  #context: LinkContext | undefined;
  #seqAtStart = 0;

  constructor(
    readonly self: Identity,
    private readonly store: Store,
    private readonly log: Log,
    settings: MeshSettings,
  ) {
    super();
    this.setMaxListeners(0);
    this.registry = new Registry(self, () => this.#followRegistry());
    this.handlers = new RecordHandlers(store, log);
    this.outbox = new Outbox(this.handlers, (peerId) => this.#links.get(peerId)?.wake());
    this.clones = new Clones(self.id, store, this.registry);
    this.membership = new Membership({ ...this.#parts(), settings, link: (host) => this.link(host) });
    const linkFor = (fingerprint: string | undefined): Link | undefined =>
      this.#links.get(this.registry.withFingerprint(fingerprint)?.id ?? "");
    this.relay = new Relay(self, linkFor, this.streams);
    this.server = new PeerServer(self, {
      pair: (stream, remoteAddress) => this.membership.answer(stream, remoteAddress),
      linkFor,
    });
    this.#announcer = new Loop("seat names", log, async () => {
      const names = String(this.#context?.seatNames());
      if (names !== this.#announced) for (const link of this.#links.values()) link.announceSeats();
      this.#announced = names;
    });
    this.#reload = new Loop("peer registry", log, () => this.load());
    store.on("recover", () => this.#reload.wake());
  }

  async load(): Promise<void> {
    await this.store.write(async (tx) => {
      this.#seqAtStart ||= tx.seq();
      await this.registry.load(tx.db);
      await this.outbox.recount(tx);
    });
    for (const link of this.#links.values()) link.wake();
  }

  start(hooks: Pick<LinkContext, "serve" | "seatNames">): void {
    const bootIds = [randomUUID(), ...(this.self.bootIds ?? [])].slice(0, BOOT_IDS_KEPT);
    // If this is lost, peers take the next start for a restore, and link with it all the same.
    this.store.write((tx) => tx.db.update(identity).set({ bootIds }).execute()).catch(() => {});
    const stateChanged = (): void => {
      this.emit("link");
      for (const link of this.#links.values()) link.lookForRelay();
    };
    this.#context = {
      ...this.#parts(),
      ...hooks,
      bootIds,
      stateChanged,
      links: () => this.links(),
      comparisons: this.#comparisons,
      streams: this.streams,
    };
    this.#followRegistry();
  }

  /** Has a kind of open work compared with each peer. Call it before `start`. */
  reconcile(comparison: Comparison): void {
    this.#comparisons.push(comparison);
    answerComparison(this.handlers, comparison);
  }

  async stop(): Promise<void> {
    this.#context = undefined;
    await Promise.all([
      this.#reload.stop(),
      this.#announcer.stop(),
      ...this.links().map((link) => link.stop(lost("Its node was stopped."))),
    ]);
    this.server.stop();
  }

  /** Seats change state far more often than names, so the list is compared after a pause rather than each time. */
  seatsChanged(): void {
    if (this.#links.size > 0) this.#announcer.wakeIn(ANNOUNCE_DELAY_MS);
  }

  links(): Link[] {
    return this.registry.all().flatMap((peer) => this.#links.get(peer.id) ?? []);
  }

  findLink(id: string): Link | undefined {
    return this.#links.get(id);
  }

  link(host: string): Link {
    const link = this.#links.get(this.registry.require(host).id);
    if (link) return link;
    throw new RigError("node_unreachable", "The node is starting or stopping.", "Try again.");
  }

  /** The id behind an id or alias, this host's own included. */
  resolve(host: string): string {
    return host === this.self.id || host === "local" ? this.self.id : this.registry.require(host).id;
  }

  /** Where a typed target is. A suffix that names this host is for reply lines; the queue refuses it. */
  locate(target: Target | undefined, ownSuffix: "allowed" | "refused"): Address {
    const { seat = "", host, suffix } = target ?? {};
    const self = this.self.id;
    checkBareSeat(seat, self);
    const flagged = host === undefined ? undefined : this.resolve(host);
    if (suffix === undefined)
      return {
        seat,
        host: flagged === undefined ? (this.placeOf(seat) ?? self) : (this.movedFrom(seat, flagged) ?? flagged),
      };
    const suffixed = suffix === self ? self : this.registry.find(suffix)?.id;
    if (flagged !== undefined && flagged !== suffixed) throw hostConflict(seat, suffix, flagged);
    if (suffixed === undefined || (suffixed === self && ownSuffix === "refused"))
      throw teachingRefusal(seat, suffix, self);
    return { seat, host: this.movedFrom(seat, suffixed) ?? suffixed };
  }

  /** Linked hosts that are known to have a seat of the name that `target` gives without any host. */
  namesakes(target: Target | undefined): string[] {
    if (!target || target.host !== undefined || target.suffix !== undefined || this.placeOf(target.seat)) return [];
    return [...this.#links.values()].filter((link) => link.seats.has(target.seat)).map((link) => link.peer.id);
  }

  call(host: string, invocation: Invocation, signal: AbortSignal): Promise<Buffer> {
    return this.link(host).call(invocation, signal);
  }

  /** Calls a linked host, by default as this host's operator. */
  async ask<Request, Response>(
    host: string,
    method: Method<Request, Response>,
    request: NoInfer<Request>,
    signal: AbortSignal,
    caller: Address = { seat: OPERATOR, host: this.self.id },
  ): Promise<Response> {
    const header = { source: triple(caller) };
    const invocation = { path: pathOf(method), header, request: encode(method.requestType, request) };
    return decode(method.responseType, await this.call(host, invocation, signal));
  }

  /** Why a record for `host` is still in the outbox. */
  whyQueued(host: string): string {
    const problem = this.#links.get(host)?.problem;
    return problem ? `${host} is down. ${problem.message}` : `on its way to ${host}`;
  }

  /** Queues a record for a host, unless it is no longer linked. */
  report<T>(tx: Transaction, host: string, kind: RecordKind<T>, subject: string, record: T): void {
    if (this.registry.get(host)) this.outbox.add(tx, host, kind, subject, record);
  }

  /** Refuses work for a host that is not linked, or whose backlog is full. Call it before staging anything. */
  checkReady(host: string): void {
    this.outbox.checkRoom(this.registry.require(host).id);
  }

  /** Takes a record out of the outbox if it is certain never to have left this host. */
  async withdraw(tx: Transaction, host: string, seq: number | null): Promise<boolean> {
    if (seq === null || this.#links.get(host)?.mayHaveWritten(seq) !== false) return false;
    return (await this.outbox.remove(tx, host, [seq])).size > 0;
  }

  #parts(): Pick<LinkContext, "self" | "store" | "log" | "registry" | "outbox" | "handlers" | "clones"> {
    const { self, store, log, registry, outbox, handlers, clones } = this;
    return { self, store, log, registry, outbox, handlers, clones };
  }

  #followRegistry(): void {
    const context = this.#context;
    if (!context) return;
    const peers = this.registry.all();
    this.server.trust(peers.map((peer) => peer.certificate));
    for (const [id, link] of this.#links) {
      if (this.registry.get(id)) continue;
      this.#links.delete(id);
      void link.stop(notPaired(this.self.id));
    }
    for (const peer of peers) {
      if (!this.#links.has(peer.id)) this.#links.set(peer.id, new Link(context, peer, this.#seqAtStart));
    }
  }
}
