import { sign } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, RigError } from "../../api/errors.js";
import type { JoinRequest } from "../../api/gen/rigmesh/v1/hosts.js";
import type { AdmitResponse } from "../../api/gen/rigmesh/v1/peer.js";
import { failureIn } from "../../api/rpc.js";
import { backoffMs } from "../../base/backoff.js";
import { callOnce, findHost } from "./dial.js";
import { fingerprintOf } from "./identity.js";
import { type Invitation, proofOf, readCode } from "./invite-code.js";
import type { Link } from "./link.js";
import { localNetworkHint } from "./local-network.js";
import type { Mesh } from "./mesh.js";
import { type Bind, isLoopbackOnly } from "./own-addresses.js";
import { PAIRING_TIMEOUT_MS } from "./pairing.js";
import { PeerRpc, PROTOCOL } from "./protocol.js";
import { addressesFrom } from "./registry.js";

const ATTEMPTS = 3;
const RETRY = { firstMs: 250, maxMs: 1000 };

interface Joined {
  link: Link;
  alreadyLinked: boolean;
  /** Whether this host may manage the inviter. */
  mayManage: boolean;
}

/** Undefined leaves what the other host may do as it is. If that host had removed this one, the link is new, and keeps nothing. */
export function manageAfterJoin(asked: boolean, other: { alreadyLinked: boolean }): boolean | undefined {
  return asked || (other.alreadyLinked ? undefined : false);
}

/** The joiner's half. The proof goes only to a server that has shown the key in the code. */
export async function joinHost(mesh: Mesh, bind: Bind, { code, manage }: JoinRequest): Promise<Joined> {
  const { self, registry, membership } = mesh;
  const invitation = readCode(code);
  const { hostId: id, fingerprint, urls } = invitation;
  if (fingerprint === fingerprintOf(self.certificate))
    throw new RigError("host_is_self", `This host (${self.id}) made the code.`, "Paste the line on the other host.");
  const { url, certificate } = await findHost(urls, fingerprint).catch((error) => {
    throw unreachable(id, messageOf(error));
  });
  // Before the code is spent, and again in the commit.
  registry.checkNewcomer(id, certificate);
  const answer = await askToJoin(mesh, bind, invitation, { url, certificate });
  const alreadyLinked = await membership.change((tx) => {
    registry.checkNewcomer(id, certificate);
    return membership.admit(tx, { id, certificate }, addressesFrom([url, ...urls]), manageAfterJoin(manage, answer));
  });
  return { link: await membership.firstContact(id, alreadyLinked), alreadyLinked, mayManage: answer.manage };
}

async function askToJoin(
  { self, registry }: Mesh,
  bind: Bind,
  invitation: Invitation,
  inviter: { url: string; certificate: string },
): Promise<AdmitResponse> {
  const proof = proofOf(invitation);
  const request = {
    protocol: PROTOCOL,
    hostId: self.id,
    certificate: self.certificate,
    port: bind.port,
    loopbackOnly: isLoopbackOnly(bind),
    proof,
    alreadyLinked: registry.get(invitation.hostId) !== undefined,
    signature: sign("sha256", Buffer.from(proof), self.privateKey),
  };
  for (let failures = 1; ; failures++) {
    try {
      return await callOnce(self, inviter, PeerRpc.admit, request, PAIRING_TIMEOUT_MS);
    } catch (error) {
      const refusal = failureIn(error);
      if (refusal) throw refusal;
      if (failures === ATTEMPTS) throw unreachable(invitation.hostId, "The connection broke before it answered.");
      await sleep(backoffMs(RETRY, failures));
    }
  }
}

function unreachable(id: string, why: string): RigError {
  return new RigError(
    "host_unreachable",
    `${id} could not be joined. ${why}`,
    localNetworkHint(why) ??
      `Check that its node runs and that its firewall lets the port through, then paste the same line again. If it is behind NAT or a tunnel, run \`rig host invite --address HOST:PORT\` there.`,
  );
}
