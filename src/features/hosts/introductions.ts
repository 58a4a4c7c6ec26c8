import { eq, or } from "drizzle-orm";
import { RigError } from "../../api/errors.js";
import type { IntroducedHost, IntroduceRequest } from "../../api/gen/rigmesh/v1/hosts.js";
import { LIMITS } from "../../api/limits.js";
import { checkHostId } from "../../api/names.js";
import { HostRpc } from "../../api/services.js";
import { isLoopback } from "../../base/addresses.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { addressOf, normalizeUrl } from "./dial.js";
import { fingerprintOf, oneCertificate } from "./identity.js";
import type { Mesh } from "./mesh.js";
import { addressesFrom, type Peer, urlsOf } from "./registry.js";
import { removedHosts } from "./tables.js";

const CALL_TIMEOUT_MS = 10_000;
const ADDRESSES_TIMEOUT_MS = 2000;

/**
 * Has the linked host `to`, which must let this host manage it, link to `others`. A link needs both of its ends, so
 * introduce each to the other. All are taken or none, and a repeat is harmless. With `checkOnly` nothing changes.
 */
export async function introduce(mesh: Mesh, to: string, others: string[], { checkOnly = false } = {}): Promise<void> {
  const receiver = mesh.registry.require(to);
  const ids = new Set(others.map((host) => mesh.resolve(host)));
  const peers = mesh.registry.all().filter((peer) => peer !== receiver && ids.has(peer.id));
  if (peers.length === 0) return;
  const hosts = await Promise.all(peers.map((peer) => describe(mesh, peer, receiver)));
  await mesh.ask(receiver.id, HostRpc.introduce, { hosts, checkOnly }, AbortSignal.timeout(CALL_TIMEOUT_MS));
}

async function describe(mesh: Mesh, peer: Peer, receiver: Peer): Promise<IntroducedHost> {
  const { id, certificate } = peer;
  const asking = (): Promise<{ urls: string[] }> =>
    mesh.ask(id, HostRpc.addresses, {}, AbortSignal.timeout(ADDRESSES_TIMEOUT_MS));
  const own = mesh.link(id).state === "up" ? await asking().catch(() => undefined) : undefined;
  // A loopback address means nothing on another machine.
  const known = urlsOf(peer).filter((url) => !isLocal(url) || urlsOf(receiver).some(isLocal));
  return { id, certificate, urls: [...new Set([...known, ...(own?.urls ?? [])])].slice(0, LIMITS.addressesPerHost) };
}

function isLocal(url: string): boolean {
  return isLoopback(addressOf(url).host);
}

/** The receiving half. The router has checked that `introducer` may manage this host. */
export async function acceptIntroduction(mesh: Mesh, introducer: string, request: IntroduceRequest): Promise<void> {
  const { registry, membership } = mesh;
  const hosts = request.hosts.map(({ id, certificate, urls }) => ({
    id: checkHostId(id),
    certificate: oneCertificate(certificate),
    ...addressesFrom(urls.slice(0, LIMITS.addressesPerHost).map((url) => normalizeUrl(url))),
  }));
  if (new Set(hosts.flatMap(({ id, certificate }) => [id, certificate])).size < 2 * hosts.length)
    throw new RigError("invalid_argument", "The introduction names a host or a key twice.", "Name each once.");

  const moved = await membership.change(async (tx) => {
    for (const host of hosts) {
      registry.checkNewcomer(host.id, host.certificate);
      if (!registry.get(host.id)) await checkNotRemoved(tx, mesh.self.id, host);
    }
    if (request.checkOnly) return [];
    return hosts.flatMap(({ id, certificate, url, otherUrls }) => {
      const known = registry.get(id);
      if (!known) membership.insert(tx, { id, certificate }, { url, otherUrls, introducedBy: introducer });
      // An address that an operator gave stays, and so does one that works.
      if (!known?.introducedBy || url === null || mesh.link(id).isDirect) return [];
      registry.update(tx, known, { url, otherUrls });
      return id;
    });
  });
  for (const id of moved) mesh.findLink(id)?.redial();
}

async function checkNotRemoved(tx: Transaction, self: string, host: Pick<Peer, "id" | "certificate">): Promise<void> {
  const sameHost = or(eq(removedHosts.id, host.id), eq(removedHosts.fingerprint, fingerprintOf(host.certificate)));
  if ((await tx.db.$count(removedHosts, sameHost)) === 0) return;
  throw new RigError(
    "remote_denied",
    `${self} has removed the host ${host.id}, and takes no introduction to it.`,
    `To link them again, run \`rig host invite\` on ${self}, and paste its line on ${host.id}.`,
  );
}
