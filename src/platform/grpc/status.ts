import { Metadata, type StatusObject, status } from "@grpc/grpc-js";
import { type ErrorCode, RigError } from "../../api/errors.js";
import { FAILURE_KEY } from "../../api/rpc.js";

const STATUSES: Partial<Record<ErrorCode, status>> = {
  invalid_argument: status.INVALID_ARGUMENT,
  limit_exceeded: status.RESOURCE_EXHAUSTED,
  unauthorized: status.UNAUTHENTICATED,
  remote_denied: status.PERMISSION_DENIED,
  sender_forged: status.PERMISSION_DENIED,
  database_unavailable: status.UNAVAILABLE,
  host_unreachable: status.UNAVAILABLE,
  internal: status.INTERNAL,
};

/** HTTP/2 drops a stream whose trailers pass 64 KiB, and they travel in base64. */
const LARGEST_FAILURE_BYTES = 40_000;

function fitted(error: RigError): Buffer {
  const whole = Buffer.from(JSON.stringify(error));
  if (whole.length <= LARGEST_FAILURE_BYTES) return whole;
  const cut = (text: string, length: number): string => (text.length > length ? `${text.slice(0, length)}…` : text);
  return Buffer.from(JSON.stringify(new RigError(error.code, cut(error.message, 5000), cut(error.hint, 1000))));
}

/** The one place where our errors become gRPC's. */
export function grpcFailure(thrown: unknown): StatusObject {
  const error = RigError.from(thrown);
  const metadata = new Metadata();
  metadata.set(FAILURE_KEY, fitted(error));
  return { code: STATUSES[error.code] ?? status.FAILED_PRECONDITION, details: error.code, metadata };
}
