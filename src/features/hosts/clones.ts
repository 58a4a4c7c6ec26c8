import { RigError } from "../../api/errors.js";
import type { Hello } from "../../api/gen/rigmesh/v1/peer.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Peer, Registry } from "./registry.js";

/** How many boot ids a host tells of, and how many of a peer's it refuses. */
export const BOOT_IDS_KEPT = 32;

/**
 * How a node that says hello is related to the one that last linked with its key. A `descendant` is that node or a later
 * start of its database. A `fork` started from an older state of it, as a restored host and a clone both do.
 */
export type Lineage = "descendant" | "fork" | "refused";

export function lineageOf(peer: Peer, { bootId, earlierBootIds, linkId }: Hello): Lineage {
  for (const id of [bootId, ...earlierBootIds.slice(0, BOOT_IDS_KEPT)]) {
    if (peer.refusedBootIds?.includes(id)) return "refused";
    if (id === peer.bootId) return "descendant";
  }
  // 0.1.0 sends no link id, and tells of no earlier starts.
  return peer.bootId && linkId ? "fork" : "descendant";
}

/**
 * Keeps two nodes with one key from sharing out a peer's work. The one that lost stays refused, with its later starts,
 * also while the other is away: or else the two would take turns.
 */
export class Clones {
  readonly onRefuse: Array<(tx: Transaction, peerId: string) => void> = [];
  readonly onForget: Array<(tx: Transaction, peerId: string) => void> = [];

  constructor(
    private readonly self: string,
    private readonly store: Store,
    private readonly registry: Registry,
  ) {}

  /** Records that this node now is the peer. A fork takes the place of the node that was. */
  accept(peer: Peer, hello: Hello): void {
    if (peer.bootId === hello.bootId) return;
    const replaced = lineageOf(peer, hello) === "fork" ? peer.bootId : null;
    this.#save(peer, { bootId: hello.bootId, ...(replaced ? refusing(peer, replaced) : {}) });
  }

  /** Returns the refusal to send. */
  refuse(peer: Peer, { bootId }: Hello): RigError {
    if (!peer.refusedBootIds?.includes(bootId)) this.#save(peer, refusing(peer, bootId));
    this.#write(peer, (tx) => {
      for (const hook of this.onRefuse) hook(tx, peer.id);
    });
    return new RigError(
      "host_cloned",
      `Two nodes have run as ${peer.id}, from copies of one home or backup, and ${this.self} refuses this one.`,
      `To make it a host of its own, start it with an empty OPENRIG_HOME. To keep it as ${peer.id}, stop the other for good and run \`rig host add\` again.`,
    );
  }

  /** Lets whichever node runs as this peer link. If two still do, the second is refused again. */
  forget(tx: Transaction, peer: Peer): void {
    this.registry.update(tx, peer, { refusedBootIds: null });
    for (const hook of this.onForget) hook(tx, peer.id);
  }

  /** The next hello is judged by these changes, so they cannot wait for their commit. */
  #save(peer: Peer, changes: Partial<Peer>): void {
    Object.assign(peer, changes);
    this.#write(peer, (tx) => this.registry.update(tx, peer, changes));
  }

  /** A write that is lost costs only the memory of a clone, which is found again while both nodes run. */
  #write(peer: Peer, work: (tx: Transaction) => void): void {
    this.store.write((tx) => this.registry.get(peer.id) === peer && work(tx)).catch(() => {});
  }
}

function refusing(peer: Peer, bootId: string): Partial<Peer> {
  return { refusedBootIds: [bootId, ...(peer.refusedBootIds ?? [])].slice(0, BOOT_IDS_KEPT) };
}
