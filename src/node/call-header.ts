import type { Metadata } from "@grpc/grpc-js";
import { RigError } from "../api/errors.js";
import { CallHeader } from "../api/gen/rigmesh/v1/common.js";
import { decode, HEADER_KEY } from "../api/rpc.js";
import { didYouMean } from "../base/nearest.js";

const PLAIN_HEADERS = ["rig-seat", "rig-seat-token", "rig-host"];

/** Whether the call comes from one of our own clients, which pack their headers into one. */
export function isOurs(metadata: Metadata): boolean {
  return metadata.get(HEADER_KEY).length > 0;
}

/** Who is calling, and where the call should run. */
export function headerOf(metadata: Metadata): CallHeader {
  const [packed] = metadata.get(HEADER_KEY);
  if (Buffer.isBuffer(packed)) return decode(CallHeader, packed);
  // A misspelt header would otherwise run the call here, as the operator.
  const unknown = Object.keys(metadata.getMap()).find((key) => key.startsWith("rig-") && !PLAIN_HEADERS.includes(key));
  if (unknown)
    throw new RigError("invalid_argument", `There is no header ${unknown}.`, didYouMean(unknown, PLAIN_HEADERS));
  const [seat, seatToken, host] = PLAIN_HEADERS.map((key) => metadata.get(key)[0]?.toString());
  return { seat, seatToken, host };
}
