import { once } from "node:events";
import { allMethods, pathOf } from "../src/api/rpc.js";
import { mintCertificate } from "../src/features/hosts/certificate.js";
import { dial, fetchCertificate } from "../src/features/hosts/dial.js";
import { pairWith } from "../src/features/hosts/pairing.js";
import { pairingKeyFrom } from "../src/features/hosts/pairing-key.js";
import { PeerRpc, PROTOCOL } from "../src/features/hosts/protocol.js";
import { lost, Wire } from "../src/features/hosts/wire.js";
import { Multiplexer, type Serve } from "../src/platform/grpc/multiplexer.js";
import { type Host, TOKEN } from "../test/support/host.js";
import { freePort } from "../test/support/ports.js";

/** A long poll that was answered at once would be repeated without a pause. */
const answerEmptily: Serve = async ({ path, request }, abort) => {
  const method = allMethods().find((each) => pathOf(each) === path);
  if (Object(method?.requestType.decode(request)).waitMs > 0) await once(abort.signal, "abort");
  return Buffer.alloc(0);
};

/**
 * Pairs `host` with a peer that lives in this process. Resolves to the function that links it, which resolves to the
 * one that hangs up. It keeps the heartbeat, names its seats and gives every call an empty answer. It takes no record,
 * so whatever is sent to it stays in the outbox.
 */
export async function pairStandIn(host: Host, id: string, seats: string[]): Promise<() => Promise<() => void>> {
  const self = { id, ...(await mintCertificate()) };
  const bind = { port: await freePort(), loopbackOnly: true };
  await pairWith(self, { url: host.url, key: await pairingKeyFrom(TOKEN), bind, checkServer() {} });
  return async () => {
    const { stream, hangUp } = dial(
      self,
      { url: host.url, certificate: await fetchCertificate(host.url) },
      PeerRpc.link,
    );
    const wire = new Wire(stream, hangUp);
    const calls = new Multiplexer((calls) => wire.send({ calls }), answerEmptily);
    wire.onFrame = (frame) => frame.calls && calls.receive(frame.calls);
    wire.send({ hello: { protocol: PROTOCOL, bootId: id, linkId: id, earlierBootIds: [] } });
    wire.send({ seats: { names: seats } });
    return () => wire.close(lost("The benchmark is over."));
  };
}
