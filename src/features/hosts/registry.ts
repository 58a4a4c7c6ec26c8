import { RigError } from "../../api/errors.js";
import { indexBy } from "../../base/collections.js";
import { nearest } from "../../base/nearest.js";
import type { Database } from "../../platform/store/database.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { fingerprintOf, type Identity } from "./identity.js";
import { peers } from "./tables.js";

export type Peer = typeof peers.$inferSelect;

export function urlsOf({ url, otherUrls }: Peer): string[] {
  return url === null ? [] : [...new Set([url, ...(otherUrls ?? [])])];
}

/** The inverse of `urlsOf`. */
export function addressesFrom(urls: string[]): Pick<Peer, "url" | "otherUrls"> {
  const [url = null, ...otherUrls] = new Set(urls);
  return { url, otherUrls };
}

/** The linked hosts, mirrored in memory. A `Peer` object stays the same while its host is linked, and is kept current. */
export class Registry {
  /** For a host that is not linked, and that was not typed but found, as the place of a seat. */
  explainUnknown: (id: string) => RigError | undefined = () => undefined;
  readonly #byId = new Map<string, Peer>();
  #byFingerprint = new Map<string, Peer>();

  constructor(
    private readonly self: Identity,
    private readonly changed: () => void,
  ) {}

  async load(db: Database): Promise<void> {
    const stored = indexBy(await db.select().from(peers), (peer) => peer.id);
    for (const id of this.#byId.keys()) if (!stored.has(id)) this.#byId.delete(id);
    this.#remember([...stored.values()]);
  }

  all(): Peer[] {
    return [...this.#byId.values()].sort((a, b) => a.id.localeCompare(b.id));
  }

  get(id: string): Peer | undefined {
    return this.#byId.get(id);
  }

  /** Ids and aliases share one namespace. */
  find(name: string): Peer | undefined {
    return this.#byId.get(name) ?? this.all().find((peer) => peer.aliases.includes(name));
  }

  withFingerprint(fingerprint: string | undefined): Peer | undefined {
    return this.#byFingerprint.get(fingerprint ?? "");
  }

  require(name: string): Peer {
    const peer = this.find(name);
    if (peer) return peer;
    if (name === this.self.id)
      throw new RigError("host_is_self", `${name} is this host.`, "Name a linked host; `rig host ls` lists them.");
    const explained = this.explainUnknown(name);
    if (explained) throw explained;
    const names = this.all().flatMap(({ id, aliases }) => [id, ...aliases]);
    const [guess] = nearest(name, names);
    throw new RigError(
      "unknown_host",
      `No host named ${JSON.stringify(name.slice(0, 128))} is linked to ${this.self.id}.`,
      guess
        ? `Did you mean ${guess}?`
        : "See `rig host ls`, or link it: run `rig host invite` there, and paste its line here.",
      { linked: names },
    );
  }

  /** Refuses a certificate other than the one that is pinned for `id`, if one is. */
  checkPinned(id: string, certificate: string): void {
    const known = this.get(id);
    if (known && fingerprintOf(known.certificate) !== fingerprintOf(certificate)) {
      throw new RigError(
        "host_key_changed",
        `${this.self.id} knows the host ${id} by another key.`,
        `If ${id} was really set up anew, run \`rig host rm ${id}\` on ${this.self.id} and add it again.`,
      );
    }
  }

  /** Refuses a host whose id or alias already means another key. */
  checkNewcomer(id: string, certificate: string, alias?: string): void {
    this.checkPinned(id, certificate);
    const known = this.get(id);
    const sameKey = this.withFingerprint(fingerprintOf(certificate));
    const holders = [id, alias ?? id].map((name) => (name === this.self.id ? this.self : this.find(name)));
    const rival = [sameKey, ...holders].find((holder) => holder && holder !== known);
    if (!rival) return;
    throw new RigError(
      "host_id_taken",
      `On ${this.self.id}, the name ${holders[0] === rival ? id : (alias ?? id)} or its key already belongs to the host ${rival.id}.`,
      "Give each host its own OPENRIG_HOST_NAME at first boot, and each alias its own --id.",
    );
  }

  insert(tx: Transaction, peer: Peer): void {
    tx.insert(peers, peer);
    tx.afterCommit(() => this.#remember([peer]));
  }

  update(tx: Transaction, peer: Peer, changes: Partial<Peer>): void {
    tx.update(peers, peer.id, changes);
    tx.afterCommit(() => Object.assign(peer, changes));
  }

  /** Unlinks the host in memory at once. Its row is deleted after its backlog has been settled. */
  forget(id: string): void {
    this.#byId.delete(id);
    this.#remember([]);
  }

  #remember(stored: Peer[]): void {
    for (const peer of stored) this.#byId.set(peer.id, Object.assign(this.#byId.get(peer.id) ?? peer, peer));
    this.#byFingerprint = indexBy(this.#byId.values(), (peer) => fingerprintOf(peer.certificate));
    this.changed();
  }
}
