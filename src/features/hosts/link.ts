import { randomUUID } from "node:crypto";
import type { Socket } from "node:net";
import { RigError } from "../../api/errors.js";
import type { Hello, LinkFrame } from "../../api/gen/rigmesh/v1/peer.js";
import { Waiters } from "../../base/waiters.js";
import type { Invocation } from "../../platform/grpc/multiplexer.js";
import { lineageOf } from "./clones.js";
import { Dialer, REDIAL } from "./dialer.js";
import type { LinkContext } from "./link-context.js";
import { isRedial, keepsPlace, losesToOurRelay, type Path } from "./path.js";
import { checkProtocol, PROTOCOL } from "./protocol.js";
import { Reconciliation } from "./reconcile.js";
import type { Peer } from "./registry.js";
import { Session } from "./session.js";
import type { Streams } from "./streams.js";
import { lost, type Wire } from "./wire.js";

/** How long a stream gets to show that its node still runs, when a later start of that node says hello. */
const PROBE_MS = 1500;
/** How long a caller waits for one more try at a host that was down a moment ago. */
const RETRY_WAIT_MS = 250;

/**
 * Our side of the relation with one peer.
 *
 *   connecting ── hello ──▶ up ── silence or a broken stream ──▶ down ── hello ──▶ up
 *        └── the first dial fails ──▶ down
 *
 * Its `Dialer` works until it is up and direct, and it takes a stream that the peer dials at any time.
 */
export class Link {
  state: "connecting" | "up" | "down" = "connecting";
  /** Why it is not up. */
  problem: RigError | undefined;
  /** What the peer last said its seats are. It is used only for warnings. */
  seats: ReadonlySet<string> = new Set();
  #session: Session | undefined;
  #writtenThrough: number;
  #failedAt = Number.NEGATIVE_INFINITY;
  #stopped = false;
  #reconciliation: { peerLinkId: string; pass: Reconciliation } | undefined;
  readonly #id = randomUUID();
  readonly #wires = new Map<Wire, Path>();
  /** The current one, and those that gave way to it, which are finishing their calls and streams. */
  readonly #sessions = new Set<Session>();
  readonly #changes = new Waiters();
  readonly #dialer: Dialer;
  readonly #ending = new Set<Promise<void>>();

  /** `seqAtStart` is above every record of earlier runs, any of which a run that crashed may have written. */
  constructor(
    private readonly context: LinkContext,
    readonly peer: Peer,
    seqAtStart: number,
  ) {
    this.#writtenThrough = peer.writtenThrough ?? seqAtStart;
    this.#dialer = new Dialer(context, this, (reason) => {
      this.#failedAt = performance.now();
      this.#become("down", reason);
    });
  }

  get isDirect(): boolean {
    return this.#session !== undefined && this.path.via === undefined;
  }

  get path(): Path {
    return this.#session?.origin ?? {};
  }

  get rttMs(): number | undefined {
    return this.#session?.wire.rttMs;
  }

  get lastSeenAt(): number | null {
    return this.#session ? this.#heardAt(this.#session) : this.peer.lastSeenAt;
  }

  /** Whether the outbox record `seq` may have reached the peer. */
  mayHaveWritten(seq: number): boolean {
    return this.#session !== undefined || seq <= this.#writtenThrough;
  }

  wake(): void {
    this.#session?.pump.wake();
  }

  announceSeats(): void {
    this.#session?.wire.send({ seats: { names: this.context.seatNames() } });
  }

  /** Starts afresh, as after a change of address. */
  redial(): void {
    if (this.isDirect) return;
    this.#dialer.restart();
    for (const [wire, { via }] of this.#wires) if (via === undefined) wire.close(lost("It is being dialed again."));
    if (!this.#session) this.state = "connecting";
  }

  lookForRelay(): void {
    this.#dialer.lookForRelay();
  }

  /** Waits at most `waitMs` for the first direct dial to work or fail. */
  async firstDial(waitMs: number): Promise<void> {
    if (this.state === "connecting" && !this.#dialer.directProblem) await this.reach(waitMs);
  }

  /** Resolves to whether the link is up, waiting at most `waitMs`, and far less for a host that is known to be down. */
  async reach(waitMs: number): Promise<boolean> {
    if (this.#session || waitMs <= 0) return this.#session !== undefined;
    const known = this.state === "down";
    if (known && (!this.peer.url || performance.now() - this.#failedAt < REDIAL.firstMs)) return false;
    const watch = this.#changes.watch(["state"], known ? Math.min(waitMs, RETRY_WAIT_MS) : waitMs);
    if (known) this.#dialer.dialNow();
    await watch.next();
    watch.close();
    return this.#session !== undefined;
  }

  /** As `reach`, but it outlasts a failed dial, such as the one that loses when both hosts dial at once. */
  async waitUntilUp(waitMs: number): Promise<void> {
    await this.#changes.until(["state"], waitMs, undefined, async () => this.#session);
  }

  async call(invocation: Invocation, signal: AbortSignal): Promise<Buffer> {
    return (this.#session ?? (await this.#requireSession())).calls.call(invocation, signal);
  }

  /** Opens the byte stream that the peer serves under `name`, whichever side dialed the link. */
  async openStream(name: string, request: Buffer): Promise<Socket> {
    return (await this.requireStreams()).open(name, request);
  }

  async requireStreams(): Promise<Streams> {
    const { origin, streams } = await this.#requireSession();
    if (origin.hasStreams) return streams;
    const message = `The rigmesh on ${this.peer.id} is too old to carry files or terminals.`;
    throw new RigError("protocol_mismatch", message, "Upgrade it there.");
  }

  acceptStream(socket: Socket, via: string | undefined): void {
    const session = [...this.#sessions].findLast(({ origin }) => origin.via === via && !origin.connect);
    if (session) void session.streams.accept(socket);
    else socket.destroy();
  }

  async #requireSession(): Promise<Session> {
    if (!this.#session) await this.reach(REDIAL.maxMs);
    if (this.#session) return this.#session;
    throw new RigError(
      "host_unreachable",
      `The host ${this.peer.id} is down. ${this.problem?.message ?? ""}`.trim(),
      `See \`rig host doctor ${this.peer.id}\`. Messages and new items for it wait until it returns.`,
      { host: this.peer.id },
    );
  }

  /** Takes over a stream whose other end has shown this peer's certificate. Resolves when the stream has closed. */
  async adopt(wire: Wire, path: Path, onUp?: () => void): Promise<RigError> {
    if (this.#stopped) wire.close(lost("Its node is stopping."));
    this.#wires.set(wire, path);
    let session: Session | undefined;
    // The peer may send these before we have accepted its hello.
    const early: LinkFrame[] = [];
    const receive = (frame: LinkFrame): void => {
      if (frame.seats) this.seats = new Set(frame.seats.names);
      else session?.receive(frame);
    };
    wire.onFrame = ({ hello }) => {
      if (!hello) return;
      checkProtocol(hello.protocol);
      wire.onFrame = (frame) => void early.push(frame);
      this.#admit(wire, hello, () => {
        session = this.#begin(wire, hello, path);
        onUp?.();
        wire.onFrame = receive;
        for (const frame of early.splice(0)) receive(frame);
      }).catch((error) => wire.close(RigError.from(error)));
    };
    if (path.connect) this.#sayHello(wire);
    const reason = await wire.closed;
    this.#wires.delete(wire);
    if (session) this.#end(session, reason);
    return reason;
  }

  async stop(reason: RigError): Promise<void> {
    this.#stopped = true;
    const dialing = this.#dialer.stop();
    if (this.#session) this.#end(this.#session, reason);
    for (const wire of this.#wires.keys()) wire.close(reason);
    await Promise.all([dialing, ...this.#ending]);
  }

  #sayHello(wire: Wire): void {
    const [bootId = "", ...earlierBootIds] = this.context.bootIds;
    wire.send({ hello: { protocol: PROTOCOL, bootId, earlierBootIds, linkId: this.#id, streams: true } });
  }

  /** Calls `begin` unless the hello is from a second node with the peer's key, or from one that has gone since. */
  async #admit(wire: Wire, hello: Hello, begin: () => void): Promise<void> {
    const current = this.#session;
    const lineage = lineageOf(this.peer, hello);
    if (lineage === "refused") throw this.context.clones.refuse(this.peer, hello);
    if (current ? current.origin.bootId === hello.bootId : lineage === "descendant") return begin();

    // A fork takes over for good, so it waits until the other node has answered or its stream is given up.
    const [newRuns, oldRuns] = await Promise.all([
      wire.answersPing(),
      current?.wire.answersPing(lineage === "fork" ? undefined : PROBE_MS),
    ]);
    if (!newRuns || !wire.isOpen) return;
    if (this.#session && this.#session !== current) return this.#admit(wire, hello, begin);
    if (oldRuns) throw this.context.clones.refuse(this.peer, hello);
    begin();
  }

  #begin(wire: Wire, hello: Hello, path: Path): Session {
    const { bootId, linkId, streams: hasStreams } = hello;
    const current = this.#session;
    const duplicate = lost("Another stream took the place of this one.");
    const sameNode = current?.origin.bootId === bootId;
    const ourIdIsLower = this.context.self.id < this.peer.id;
    const loses = sameNode && keepsPlace(current.origin, path, ourIdIsLower);
    // A peer that has answered our dial uses that stream already, and would count the link as down if it closed.
    if (loses && !path.connect) throw duplicate;
    if (!current && losesToOurRelay(path, this.#wires.values(), ourIdIsLower)) throw duplicate;

    // The side that was dialed answers only now, so that a caller who is refused never counts the link as up.
    if (!path.connect) this.#sayHello(wire);
    this.context.clones.accept(this.peer, hello);
    if (this.#reconciliation?.peerLinkId !== linkId)
      this.#reconciliation = { peerLinkId: linkId, pass: new Reconciliation(this.context.comparisons, this.peer.id) };
    const session = new Session(
      this.context,
      this.peer,
      wire,
      { ...path, bootId, hasStreams },
      this.#reconciliation.pass,
    );
    this.#sessions.add(session);
    if (loses) {
      session.retire();
      return session;
    }
    this.#session = session;
    if (sameNode && !isRedial(current.origin, path)) this.#retire(current);
    else if (current) this.#end(current, duplicate);
    this.#become("up", undefined);
    this.#dialer.sessionChanged();
    this.announceSeats();
    wire.ping();
    session.pump.wake();
    return session;
  }

  #retire(session: Session): void {
    session.retire();
    this.#writtenThrough = Math.max(this.#writtenThrough, session.writtenThrough);
    this.context.log.info({ peer: this.peer.id, via: this.path.via }, "the link has changed its stream");
    this.context.stateChanged();
  }

  #end(session: Session, reason: RigError): void {
    this.#sessions.delete(session);
    session.wire.close(reason);
    const ending = session.end().finally(() => this.#ending.delete(ending));
    this.#ending.add(ending);
    this.#writtenThrough = Math.max(this.#writtenThrough, session.writtenThrough);
    if (this.#session !== session) return;
    this.#session = undefined;
    // The peer may never have heard of this one, and must not go on with a stream that carries no more records.
    for (const retired of this.#sessions) retired.wire.close(reason);
    this.peer.lastSeenAt = this.#heardAt(session);
    this.#become("down", reason);
    this.#dialer.sessionChanged();
  }

  #heardAt({ wire }: Session): number {
    return Math.round(this.context.store.clock.now() - wire.silentMs);
  }

  #become(state: "up" | "down", problem: RigError | undefined): void {
    const flipped = (state === "up") !== (this.state === "up");
    const changed = state !== this.state;
    this.state = state;
    this.problem = problem;
    this.#changes.notify("state");
    if (changed) this.context.stateChanged();
    if (!flipped) return;
    const { store, registry, log } = this.context;
    const { id, lastSeenAt } = this.peer;
    const writtenThrough = this.#writtenThrough;
    const { via } = this.path;
    log.info({ peer: id, via, reason: problem?.message }, `the link is ${state}`);
    // If this is lost, the next start assumes that every record was written, which is the safe side.
    const saving = store
      .write((tx) => {
        tx.emit(`host.${state}`, id, { reason: problem?.message, via });
        if (state === "down") registry.update(tx, this.peer, { lastSeenAt, writtenThrough });
      })
      .catch(() => {})
      .finally(() => this.#ending.delete(saving));
    this.#ending.add(saving);
  }
}
