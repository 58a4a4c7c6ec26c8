import { RigError } from "../../api/errors.js";
import { type Backoff, backoffMs } from "../../base/backoff.js";
import { Loop } from "../../base/loop.js";
import { addressOf, connectPinned, dial, findHost } from "./dial.js";
import { fingerprintOf } from "./identity.js";
import type { Link } from "./link.js";
import type { LinkContext } from "./link-context.js";
import { PeerRpc, RELAYED_LINK_PROTOCOL, STREAM_PROTOCOL } from "./protocol.js";
import { urlsOf } from "./registry.js";
import { dialThrough } from "./relay.js";
import { relayedWire } from "./relayed-wire.js";
import { lost, Wire } from "./wire.js";

/** The jitter keeps the peers of a restarted hub from dialing in step. */
export const REDIAL: Backoff = { firstMs: 100, maxMs: 3000, jitter: true };
/** A link may be relayed for good, and works meanwhile. */
const REDIAL_WHILE_RELAYED: Backoff = { ...REDIAL, maxMs: 10_000 };
/** The head start of a direct dial that has not failed yet. */
const RELAY_AFTER_MS = 500;
/** After a start, how long the links that could be relays get to come up. */
const RELAYS_UP_MS = 1000;

/**
 * Dials one peer: directly until the link is direct, and through each other peer in turn until it is up at all. The two
 * run side by side, because a direct dial that a firewall drops takes many seconds to fail.
 */
export class Dialer {
  /** Why the last direct dial failed. */
  directProblem: RigError | undefined;
  /** What the peer itself said through a relay, which tells more than a dial that never reached it. */
  #refusal: RigError | undefined;
  #failures = 0;
  #relayFailures = 0;
  /** Aborts once the dials in progress say nothing about the peer any more. */
  #attempt = new AbortController();
  readonly #startedAt = performance.now();
  readonly #direct: Loop;
  readonly #relayed: Loop;

  constructor(
    private readonly context: LinkContext,
    private readonly link: Link,
    private readonly failed: (reason: RigError) => void,
  ) {
    this.#direct = new Loop(`dial ${link.peer.id}`, context.log, () => this.#dialDirectly());
    this.#relayed = new Loop(`find a relay to ${link.peer.id}`, context.log, () => this.#dialRelays());
    // A peer with no address is given the time of one of its own redials.
    if (link.peer.url) this.#direct.wake();
    else this.#direct.wakeIn(REDIAL.maxMs);
    this.lookForRelay();
  }

  dialNow(): void {
    this.#direct.wake();
  }

  lookForRelay(): void {
    if (this.link.state !== "up") this.#relayed.wakeIn(RELAY_AFTER_MS);
  }

  /** Call it when a session has begun or ended. */
  sessionChanged(): void {
    this.#failures = this.#relayFailures = 0;
    this.#refusal = undefined;
    if (this.link.isDirect) this.directProblem = undefined;
    else this.#direct.wakeIn(REDIAL.firstMs);
    this.lookForRelay();
  }

  /** Disowns the dials in progress, and starts afresh. */
  restart(): void {
    this.#attempt.abort();
    this.#attempt = new AbortController();
    this.directProblem = undefined;
    this.sessionChanged();
    this.dialNow();
  }

  async stop(): Promise<void> {
    this.#attempt.abort();
    await Promise.all([this.#direct.stop(), this.#relayed.stop()]);
  }

  async #dialDirectly(): Promise<void> {
    const { link } = this;
    const { signal } = this.#attempt;
    const { url } = link.peer;
    if (link.isDirect) return;
    const reason = url
      ? await this.#holdDirectWire(url, signal).catch(RigError.from)
      : lost("It has no address that this host can dial, and it has not dialed in.");
    if (link.isDirect || signal.aborted || url !== link.peer.url) return;
    this.directProblem = reason;
    // A link is not called down before the relays have had their first try.
    if (link.state === "connecting" && this.#others().length > 0) this.#relayed.wake();
    else if (link.state !== "up") this.failed(this.#refusal ?? reason);
    if (url) this.#direct.wakeIn(backoffMs(link.state === "up" ? REDIAL_WHILE_RELAYED : REDIAL, ++this.#failures));
  }

  /** Resolves when the wire has closed, to the reason. */
  async #holdDirectWire(first: string, signal: AbortSignal): Promise<RigError> {
    const { self } = this.context;
    const { certificate } = this.link.peer;
    const urls = urlsOf(this.link.peer);
    const url = urls.length > 1 ? (await findHost(urls, fingerprintOf(certificate), signal)).url : first;
    const { stream, hangUp } = dial(self, { url, certificate }, PeerRpc.link);
    const connect = () => connectPinned(self, certificate, STREAM_PROTOCOL, addressOf(url));
    return this.link.adopt(new Wire(stream, hangUp), { url, connect });
  }

  async #dialRelays(): Promise<void> {
    const { link } = this;
    const wanted = (): boolean => link.state !== "up" && !this.#attempt.signal.aborted;
    const others = this.#others().sort((a, b) => Number(b.isDirect) - Number(a.isDirect));
    let refusal: RigError | undefined;
    for (const relay of others) {
      if (wanted()) await relay.firstDial(this.#startedAt + RELAYS_UP_MS - performance.now());
      if (wanted() && relay.isDirect) refusal = (await this.#dialRelay(relay)) ?? refusal;
    }
    if (!wanted()) return;
    this.#refusal = refusal;
    if (link.state === "connecting" && this.directProblem) this.failed(refusal ?? this.directProblem);
    else if (refusal) this.failed(refusal);
    if (others.some((relay) => relay.isDirect)) this.#relayed.wakeIn(backoffMs(REDIAL, ++this.#relayFailures));
  }

  /** Resolves once the link is up or this way has failed, to the peer's refusal if it gave one. */
  async #dialRelay(relay: Link): Promise<RigError | undefined> {
    const through = (protocol: string) => dialThrough(relay, this.context.self, this.link.peer, protocol);
    const socket = await through(RELAYED_LINK_PROTOCOL).catch(() => undefined);
    if (!socket || this.link.state === "up") return void socket?.destroy();
    const via = relay.peer.id;
    return new Promise((resolve) => {
      void this.link
        .adopt(relayedWire(socket, via), { via, connect: () => through(STREAM_PROTOCOL) }, () => resolve(undefined))
        .then((reason) => resolve(reason.code === "host_unreachable" ? undefined : reason));
    });
  }

  #others(): Link[] {
    return this.context.links().filter((other) => other !== this.link);
  }
}
