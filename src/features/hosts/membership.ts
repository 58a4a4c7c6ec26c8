import { eq } from "drizzle-orm";
import { RigError } from "../../api/errors.js";
import type { AddHostRequest, RemoveHostResponse } from "../../api/gen/rigmesh/v1/hosts.js";
import { checkHostId, looksGenerated } from "../../api/names.js";
import { mutex } from "../../base/mutex.js";
import { sha256 } from "../../base/secrets.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { normalizeUrl } from "./dial.js";
import { fingerprintOf } from "./identity.js";
import type { Link } from "./link.js";
import type { LinkContext } from "./link-context.js";
import { type Bind, isLoopbackOnly, observedUrl } from "./own-addresses.js";
import { answerPairing, type HostKey, pairWith } from "./pairing.js";
import type { Credential } from "./pairing-key.js";
import type { PeerStream } from "./protocol.js";
import type { Peer } from "./registry.js";
import { peers, removedHosts, spentKeys } from "./tables.js";
import { weakToken } from "./token-strength.js";

export interface MeshSettings extends Bind {
  readonly pairingKey?: string | undefined;
  readonly weakToken?: true | undefined;
}

interface Context extends Pick<LinkContext, "self" | "store" | "log" | "registry" | "outbox" | "clones"> {
  settings: MeshSettings;
  link(host: string): Link;
}

const FIRST_CONTACT_MS = 3000;

/** Hosts joining and leaving the registry. */
export class Membership {
  /** Refuses the removal, unless it is forced, of a host that is still needed. */
  whyKeep: (id: string) => RigError | undefined = () => undefined;
  /**
   * Each settles a page of the work that is open on a host that is being removed, and resolves to the `seq` to go on
   * from. It is called in a commit of its own until it gives none.
   */
  readonly beforeRemove: Array<(tx: Transaction, peerId: string, afterSeq: number) => Promise<number | undefined>> = [];
  /** Called in the commit that deletes a host. */
  readonly onRemove: Array<(tx: Transaction, peerId: string, fingerprint: string) => Promise<void>> = [];
  /** Changes run one at a time, because each is checked against the registry in memory. */
  readonly #exclusive = mutex();

  constructor(private readonly context: Context) {}

  async add(request: Omit<AddHostRequest, "token"> & Credential): Promise<{ link: Link; alreadyLinked: boolean }> {
    const { registry } = this.context;
    const url = normalizeUrl(request.url);
    const wanted = request.id === undefined ? undefined : checkHostId(request.id);
    const checkServer = ({ id, certificate }: HostKey): void => {
      if (wanted !== undefined && wanted !== id && looksGenerated(wanted)) {
        throw new RigError(
          "host_id_mismatch",
          `The host at ${url} is ${id}, not ${wanted}.`,
          "Check the address, or drop --id.",
        );
      }
      registry.checkNewcomer(id, certificate, wanted);
      // A linked host has shown its pinned key, so the proof cannot go to an impostor.
      if (request.weak && !registry.get(id)) throw weakToken("The token");
    };
    const server = await this.prove(url, request.key, checkServer);
    const alreadyLinked = await this.change((tx) => {
      checkServer(server);
      const known = registry.get(server.id);
      const aliases = [...new Set([...(known?.aliases ?? []), wanted ?? server.id])].filter(
        (name) => name !== server.id,
      );
      return this.admit(tx, server, { url, otherUrls: null, aliases, tokenPointer: request.tokenPointer });
    });
    return { link: await this.firstContact(server.id, alreadyLinked), alreadyLinked };
  }

  /** Gives the link to a host that was just added a moment to come up. */
  async firstContact(id: string, alreadyLinked: boolean): Promise<Link> {
    const link = this.context.link(id);
    if (alreadyLinked) link.redial();
    await link.waitUntilUp(FIRST_CONTACT_MS);
    return link;
  }

  /**
   * Links a host on an operator's word, or changes one that is linked, and says whether it was. Without `manage` it keeps
   * what it may do. Call it inside `change`, after `checkNewcomer`.
   */
  admit(tx: Transaction, host: HostKey, details: Partial<Peer>, manage?: boolean): boolean {
    const known = this.context.registry.get(host.id);
    const changes = { ...details, introducedBy: null, manage: manage ?? known?.manage === true };
    if (known) this.context.registry.update(tx, known, changes);
    else this.insert(tx, host, { url: null, ...changes });
    if (known) this.#forgetClones(tx, known);
    if (manage || (manage === false && known?.manage)) tx.emit("host.allowed", host.id, { manage });
    return known !== undefined;
  }

  /** Pairs with the host at `url`, which stores us. We store nothing. `key` is from `pairingKeyFrom`. */
  async prove(url: string, key: string, checkServer: (server: HostKey) => void): Promise<HostKey> {
    const { self, settings } = this.context;
    const bind = { port: settings.port, loopbackOnly: isLoopbackOnly(settings) };
    return pairWith(self, { url, key, bind, checkServer });
  }

  answer(stream: PeerStream, remoteAddress: string): Promise<void> {
    const { self, settings, registry } = this.context;
    return answerPairing(self, settings.pairingKey, stream, (caller, bind) =>
      this.change(async (tx) => {
        registry.checkNewcomer(caller.id, caller.certificate);
        const url = observedUrl(settings, remoteAddress, bind);
        const known = registry.get(caller.id);
        const keySpent = await this.keyIsSpent(tx);
        if (known) this.#forgetClones(tx, known);
        // An address that the operator gave beats one that we observed, and a removed host may be the one calling.
        if (known) return known.tokenPointer === null && !keySpent ? registry.update(tx, known, { url }) : undefined;
        if (keySpent) throw spent(self.id);
        if (settings.weakToken) throw weakToken(`The token of ${self.id}`);
        this.insert(tx, caller, { url });
      }),
    );
  }

  async keyIsSpent({ db }: Pick<Transaction, "db"> = this.context.store): Promise<boolean> {
    return (await db.$count(spentKeys, eq(spentKeys.digest, sha256(this.context.settings.pairingKey ?? "")))) > 0;
  }

  /** The ids of the hosts that were removed, and not linked again. */
  async removed(): Promise<string[]> {
    return (await this.context.store.db.select().from(removedHosts)).map(({ id }) => id);
  }

  allow(host: string, manage: boolean): Promise<void> {
    return this.change((tx) => {
      const peer = this.context.registry.require(host);
      this.context.registry.update(tx, peer, { manage });
      tx.emit("host.allowed", peer.id, { manage });
    });
  }

  remove(host: string, force: boolean): Promise<RemoveHostResponse> {
    return this.#exclusive(async () => {
      const { store, registry, outbox, settings } = this.context;
      const link = this.context.link(host);
      const { id } = link.peer;
      const refusal = force ? undefined : this.whyKeep(id);
      if (refusal) throw refusal;
      try {
        const abandoned = await store.write(async (tx) => {
          const waiting = await outbox.waitingWork(tx.db, id);
          if (waiting > 0 && !force) throw hasBacklog(id, waiting);
          tx.afterCommit(() => registry.forget(id));
          return waiting;
        });
        while (await store.write((tx) => this.#abandonBatch(tx, link)));
        for (const settlePage of this.beforeRemove) {
          for (let next: number | undefined = 0; next !== undefined; ) {
            const afterSeq: number = next;
            next = await store.write((tx) => settlePage(tx, id, afterSeq));
          }
        }
        await store.write((tx) => this.#delete(tx, link.peer));
        return { id, abandoned, pairingClosed: settings.pairingKey !== undefined };
      } catch (error) {
        // The host may have been forgotten in memory while its row is still there.
        await registry.load(store.db).catch(() => {});
        throw error;
      }
    });
  }

  /** Gives up one batch of the backlog. Resolves to whether there was one. */
  async #abandonBatch(tx: Transaction, link: Link): Promise<boolean> {
    const { outbox } = this.context;
    const rows = await outbox.next(tx.db, link.peer.id, 0);
    await outbox.settle(
      tx,
      link.peer.id,
      rows.map((row) => ({ row, outcome: { kind: "abandoned", written: link.mayHaveWritten(row.seq) } })),
    );
    return rows.length > 0;
  }

  async #delete(tx: Transaction, { id, certificate }: Peer): Promise<void> {
    const { settings } = this.context;
    const fingerprint = fingerprintOf(certificate);
    for (const hook of this.onRemove) await hook(tx, id, fingerprint);
    if (settings.pairingKey && !(await this.keyIsSpent(tx)))
      tx.insert(spentKeys, { digest: sha256(settings.pairingKey) });
    tx.delete(peers, id);
    tx.insert(removedHosts, { id, fingerprint });
    tx.emit("host.removed", id);
  }

  /** Call it inside `change`, after `checkNewcomer`. */
  insert(tx: Transaction, { id, certificate }: HostKey, details: Pick<Peer, "url"> & Partial<Peer>): void {
    this.context.registry.insert(tx, {
      id,
      certificate,
      aliases: [],
      otherUrls: null,
      introducedBy: null,
      tokenPointer: null,
      manage: false,
      lastSeenAt: null,
      writtenThrough: 0,
      bootId: null,
      refusedBootIds: null,
      ...details,
    });
    tx.delete(removedHosts, id);
    tx.emit("host.added", id, { url: details.url, introducedBy: details.introducedBy ?? undefined });
  }

  /** Pairing again is how an operator says which of two nodes with one key is to stay. */
  #forgetClones(tx: Transaction, peer: Peer): void {
    if (this.context.link(peer.id).state !== "up") this.context.clones.forget(tx, peer);
  }

  change<T>(work: (tx: Transaction) => T | Promise<T>): Promise<T> {
    return this.#exclusive(() => this.context.store.write(work));
  }
}

function spent(self: string): RigError {
  return new RigError(
    "pairing_closed",
    `${self} has removed a host that may know its token, so it pairs with no new key.`,
    "On that host, set a new OPENRIG_AUTH_BEARER_TOKEN and run `rig daemon stop && rig daemon start`.",
  );
}

function hasBacklog(id: string, waiting: number): RigError {
  return new RigError(
    "host_has_backlog",
    `${waiting} ${waiting === 1 ? "message or item is" : "messages and items are"} still waiting for ${id}.`,
    "See `rig outbox`. Add --force to give them up; each sender is told.",
    { backlog: waiting },
  );
}
