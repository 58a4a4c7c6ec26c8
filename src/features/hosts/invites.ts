import { randomBytes, verify } from "node:crypto";
import { lookup } from "node:dns/promises";
import { attempt, RigError } from "../../api/errors.js";
import type { Invite, InviteRequest } from "../../api/gen/rigmesh/v1/hosts.js";
import type { AdmitRequest, AdmitResponse } from "../../api/gen/rigmesh/v1/peer.js";
import { LIMITS } from "../../api/limits.js";
import { checkHostId } from "../../api/names.js";
import { isoTime } from "../../api/rpc.js";
import { urlOf } from "../../base/addresses.js";
import type { Clock } from "../../base/clock.js";
import { sha256 } from "../../base/secrets.js";
import { addressOf, normalizeUrl } from "./dial.js";
import { fingerprintOf, oneCertificate } from "./identity.js";
import { proofOf, writeCode } from "./invite-code.js";
import { InviteFile, type StoredInvite } from "./invite-file.js";
import { manageAfterJoin } from "./join.js";
import type { Mesh } from "./mesh.js";
import { type Bind, interfaceAddresses, isLoopbackOnly, observedUrl, ownUrls } from "./own-addresses.js";
import { checkProtocol } from "./protocol.js";

const SECRET_BYTES = 16;
const LONGEST_ADDRESS = 300;

/** The inviter's half of joining. Only this host's clock says when a code expires. */
export class Invites {
  readonly #file: InviteFile;

  /** `openToPeers` makes a node on loopback serve peers on its interfaces. */
  constructor(
    home: string,
    private readonly mesh: Mesh,
    private readonly clock: Clock,
    private readonly bind: Bind,
    private readonly openToPeers: () => Promise<void>,
  ) {
    this.#file = new InviteFile(home);
    mesh.server.serveAdmit((request, remoteAddress) => this.#admit(request, remoteAddress));
    mesh.membership.onRemove.push(async (_tx, _id, fingerprint) => {
      const barring = this.#file.read().map((invite) => ({ ...invite, barred: [...invite.barred, fingerprint] }));
      if (barring.length > 0) this.#file.write(barring, clock.now());
    });
  }

  get open(): number {
    return this.#file.read().filter((invite) => !invite.usedBy && !this.#hasExpired(invite)).length;
  }

  async create({ manage, addresses }: InviteRequest): Promise<Invite> {
    const { bind } = this;
    const { id: hostId, certificate } = this.mesh.self;
    if (this.open >= LIMITS.openInvites) {
      const message = `${LIMITS.openInvites} invites are open, which is the limit.`;
      throw new RigError("limit_exceeded", message, "Use one of them, or wait until some expire.");
    }
    const given = urlsFrom(addresses, bind.port);
    const startedListening = isLoopbackOnly(bind) && (given.length === 0 || (await namesAnInterface(given, bind.port)));
    if (startedListening) await this.openToPeers();
    // With no network, another node on this machine can still join.
    const urls = [given, ownUrls(bind)].find((list) => list.length > 0) ?? [urlOf("127.0.0.1", bind.port)];
    const invitation = { hostId, fingerprint: fingerprintOf(certificate), secret: randomBytes(SECRET_BYTES), urls };
    const now = this.clock.now();
    const invite = { digest: sha256(proofOf(invitation)), createdAt: now, manage, barred: [] };
    this.#file.write([...this.#file.read(), invite], now);
    return {
      code: writeCode(invitation),
      hostId,
      urls,
      expiresAt: isoTime(now + LIMITS.inviteMs),
      manage,
      port: bind.port,
      startedListening,
      loopbackOnly: isLoopbackOnly(bind),
    };
  }

  async #admit(request: AdmitRequest, remoteAddress: string): Promise<AdmitResponse> {
    const { membership, registry } = this.mesh;
    checkProtocol(request.protocol);
    const digest = sha256(request.proof);
    // A stranger is turned away before it can make anything wait.
    this.#find(digest);
    const joiner = { id: checkHostId(request.hostId), certificate: oneCertificate(request.certificate) };
    const fingerprint = fingerprintOf(joiner.certificate);
    if (!verify("sha256", Buffer.from(request.proof), joiner.certificate, request.signature))
      throw refused("The joiner does not have the key that it names.");

    const alreadyLinked = await membership.change((tx) => {
      const invite = this.#find(digest);
      const known = registry.get(joiner.id);
      if (invite.barred.includes(fingerprint)) throw refused("This host was removed there after the code was made.");
      // A joiner whose reply was lost may ask again, which it has no cause to once it has linked.
      const repeat = invite.usedBy === fingerprint && !known?.bootId;
      if (invite.usedBy && !repeat) throw refused("The code has been used.");
      if (this.#hasExpired(invite)) throw refused("The code has expired.");
      registry.checkNewcomer(joiner.id, joiner.certificate);
      if (repeat && known) return false;
      // Spent before the commit, so that no crash leaves it good for a second host.
      const spent = this.#file.read().map((each) => (each.digest === digest ? { ...each, usedBy: fingerprint } : each));
      this.#file.write(spent, tx.now);
      const url = observedUrl(this.bind, remoteAddress, request);
      return membership.admit(tx, joiner, known?.url ? {} : { url }, manageAfterJoin(invite.manage, request));
    });
    return { manage: registry.get(joiner.id)?.manage === true, alreadyLinked };
  }

  #find(digest: string): StoredInvite {
    const invite = this.#file.read().find((each) => each.digest === digest);
    if (invite) return invite;
    throw refused("The code was changed, or expired long ago.");
  }

  /** A clock that is set far back must not make a code last. */
  #hasExpired({ createdAt }: StoredInvite): boolean {
    return Math.abs(this.clock.now() - createdAt) >= LIMITS.inviteMs;
  }
}

function refused(why: string): RigError {
  return new RigError("unauthorized", why, "Make another with `rig host invite` on the host that made this one.");
}

function urlsFrom(addresses: string[], port: number): string[] {
  if (addresses.length > LIMITS.addressesPerHost) {
    const message = `A code holds at most ${LIMITS.addressesPerHost} addresses.`;
    throw new RigError("limit_exceeded", message, "Give those that the other host can reach.");
  }
  return addresses.map((address) => {
    const url = address.length <= LONGEST_ADDRESS && attempt(() => normalizeUrl(address, port));
    if (typeof url === "string" && !["0.0.0.0", "::"].includes(addressOf(url).host) && addressOf(url).port > 0)
      return url;
    throw new RigError(
      "invalid_argument",
      "--address is not one that another host can dial.",
      `Write it as HOST:${port}, or as [ADDRESS]:${port} for IPv6.`,
    );
  });
}

/** Such an address can work only if the node listens there. Any other is a tunnel's or a proxy's. */
async function namesAnInterface(urls: string[], ownPort: number): Promise<boolean> {
  const hosts = urls.map(addressOf).flatMap(({ host, port }) => (port === ownPort ? host : []));
  const found = await Promise.all(hosts.map((host) => lookup(host, { all: true }).catch(() => [])));
  return found.flat().some(({ address }) => interfaceAddresses().includes(address));
}
