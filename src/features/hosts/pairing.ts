import { randomBytes } from "node:crypto";
import { messageOf, RigError } from "../../api/errors.js";
import { PairStep } from "../../api/gen/rigmesh/v1/peer.js";
import { checkHostId } from "../../api/names.js";
import { failureIn } from "../../api/rpc.js";
import { sameSecret, sign } from "../../base/secrets.js";
import { dial, fetchCertificate } from "./dial.js";
import { fingerprintOf, type Identity, oneCertificate } from "./identity.js";
import { checkProtocol, PeerRpc, type PeerStream, PROTOCOL } from "./protocol.js";

export const PAIRING_TIMEOUT_MS = 10_000;

export interface HostKey {
  id: string;
  certificate: string;
}

type Introduced = HostKey & { nonce: string };

/**
 * Covers both certificates, so it is worthless to a host in the middle; both nonces, so it cannot be replayed; and
 * the role, so it cannot be reflected.
 */
function proof(key: string, role: "caller" | "server", caller: Introduced, server: Introduced): string {
  return sign(key, [
    role,
    ...[caller, server].flatMap((side) => [side.id, fingerprintOf(side.certificate), side.nonce]),
  ]);
}

function introduce(self: Identity): Introduced {
  return { id: self.id, certificate: self.certificate, nonce: randomBytes(16).toString("hex") };
}

function wrongToken(host: string): RigError {
  return new RigError(
    "unauthorized",
    `The token is not the one that ${host} has.`,
    `Use the value of OPENRIG_AUTH_BEARER_TOKEN that the node on ${host} was started with.`,
  );
}

function stepsOn(stream: PeerStream): { send(step: Partial<PairStep>): void; receive(): Promise<PairStep> } {
  const steps: AsyncIterator<PairStep> = stream[Symbol.asyncIterator]();
  return {
    send: (step) => stream.write(PairStep.fromPartial({ ...step, protocol: PROTOCOL })),
    receive: async () => {
      const { value, done } = await steps.next();
      if (done) throw new Error("it hung up");
      checkProtocol(value.protocol);
      return value;
    },
  };
}

export interface PairingRequest {
  url: string;
  key: string;
  /** Where this node listens. */
  bind: { port: number; loopbackOnly: boolean };
  /** May refuse the server, which has then learned nothing and stored nothing. */
  checkServer(server: HostKey): void;
}

/** The caller's half. Resolves to the server once each side has proved to the other that it knows the token. */
export async function pairWith(self: Identity, { url, key, bind, checkServer }: PairingRequest): Promise<HostKey> {
  const certificate = await fetchCertificate(url);
  if (fingerprintOf(certificate) === fingerprintOf(self.certificate)) {
    throw new RigError("host_is_self", `${url} is this host (${self.id}).`, "Give the address of the other host.");
  }
  const { stream, hangUp } = dial(self, { url, certificate }, PeerRpc.pair, Date.now() + PAIRING_TIMEOUT_MS);
  const { send, receive } = stepsOn(stream);
  try {
    const caller = introduce(self);
    send({ ...caller, ...bind, hostId: caller.id });
    const { hostId, nonce } = await receive();
    const server = { id: checkHostId(hostId), certificate, nonce };
    checkServer(server);
    send({ proof: proof(key, "caller", caller, server) });
    if (!sameSecret((await receive()).proof, proof(key, "server", caller, server))) throw wrongToken(server.id);
    return server;
  } catch (error) {
    if (error instanceof RigError) throw error;
    throw (
      failureIn(error) ??
      new RigError(
        "host_unreachable",
        `Pairing with ${url} broke off (${messageOf(error)}).`,
        "Check that it is a rigmesh node, and try again.",
      )
    );
  } finally {
    hangUp();
  }
}

/** The server's half. `admit` stores the caller, once it has proved itself and before we do. */
export async function answerPairing(
  self: Identity,
  key: string | undefined,
  stream: PeerStream,
  admit: (caller: HostKey, bind: PairingRequest["bind"]) => Promise<void>,
): Promise<void> {
  const { send, receive } = stepsOn(stream);
  const first = await receive();
  if (key === undefined) {
    throw new RigError(
      "pairing_closed",
      `${self.id} has no token, so it pairs with nobody.`,
      "On that host, set OPENRIG_AUTH_BEARER_TOKEN and run `rig daemon stop && rig daemon start`.",
    );
  }
  const caller = { id: checkHostId(first.hostId), certificate: oneCertificate(first.certificate), nonce: first.nonce };
  const server = introduce(self);
  send({ hostId: server.id, nonce: server.nonce });
  if (!sameSecret((await receive()).proof, proof(key, "caller", caller, server))) throw wrongToken(self.id);
  await admit(caller, first);
  send({ proof: proof(key, "server", caller, server) });
}
