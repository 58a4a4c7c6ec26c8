import type { Readable, Writable } from "node:stream";
import { RigError } from "../../api/errors.js";
import { PeerServiceDefinition } from "../../api/gen/rigmesh/v1/peer.js";
import { methodsOf } from "../../api/rpc.js";

export const PeerRpc = methodsOf(PeerServiceDefinition);

/** Either end of a bidirectional gRPC stream. */
export type PeerStream = Readable & Pick<Writable, "write">;

/** Raised only by a change that an older node cannot follow. */
export const PROTOCOL = 1;

export function checkProtocol(theirs: number): void {
  if (theirs === PROTOCOL) return;
  throw new RigError(
    "protocol_mismatch",
    `The two hosts speak link protocols ${PROTOCOL} and ${theirs}.`,
    "Upgrade the older rigmesh. Work waits until then.",
  );
}

/** The ALPN protocol of a connection that carries a byte stream. */
export const STREAM_PROTOCOL = "rigmesh-stream";

/** The ALPN protocol of a link inside a relay's byte stream. */
export const RELAYED_LINK_PROTOCOL = "rigmesh-link";

export const HANDSHAKE_TIMEOUT_MS = 10_000;

export const CHUNK_BYTES = 64 * 1024;

export const CHANNEL_OPTIONS = {
  "grpc.enable_http_proxy": 0,
  "grpc.enable_channelz": 0,
  "grpc.keepalive_time_ms": 20_000,
  "grpc.keepalive_timeout_ms": 20_000,
  "grpc.max_receive_message_length": 2 * CHUNK_BYTES,
  // With HTTP/2's default of 64 KiB, a link would carry no more than that per round trip.
  "grpc-node.flow_control_window": 2 * 1024 * 1024,
};
