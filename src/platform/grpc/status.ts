import { Metadata, type StatusObject, status } from "@grpc/grpc-js";
import { RigError } from "../../api/errors.js";
import { FAILURE_KEY } from "../../api/rpc.js";

const CODE_KEY = "rig-error-code";

/** The first that matches an error's code gives its status. The rest are `FAILED_PRECONDITION`. */
const STATUSES: Array<[RegExp, status]> = [
  [/^unknown_|_not_found$|_gone$/, status.NOT_FOUND],
  [/_id_reuse$|_taken$|_already_running$/, status.ALREADY_EXISTS],
  [
    /^(invalid_(argument|file|input)|schema_mismatch|missing_\w+|host_qualifier_conflict|host_is_self)$/,
    status.INVALID_ARGUMENT,
  ],
  [/^(limit_exceeded|disk_full)$/, status.RESOURCE_EXHAUSTED],
  [/^(state_conflict|stale_attempt)$/, status.ABORTED],
  [/^(unauthorized|sender_forged)$/, status.UNAUTHENTICATED],
  [/_denied$|^claim_destination_mismatch$/, status.PERMISSION_DENIED],
  [/_(unavailable|unreachable)$/, status.UNAVAILABLE],
  [/^timeout$/, status.DEADLINE_EXCEEDED],
  [/^canceled$/, status.CANCELLED],
  [/^internal$/, status.INTERNAL],
];

/**
 * HTTP/2 in Node drops a stream whose trailers pass 64 KiB, and gRPC's C core one whose trailers pass 8 KiB. The failure
 * travels in base64, and the sentence in percent-encoding, at up to 9 bytes a character.
 */
const FAILURE_BYTES = { ours: 40_000, stock: 2000 };
const SENTENCE_LENGTH = 500;

function cut(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length)}…`.toWellFormed() : text.toWellFormed();
}

function fitted(error: RigError, bytes: number): Buffer {
  const whole = Buffer.from(JSON.stringify(error));
  if (whole.length <= bytes) return whole;
  return Buffer.from(
    JSON.stringify(new RigError(error.code, cut(error.message, bytes / 8), cut(error.hint, bytes / 40))),
  );
}

/** The one place where our errors become gRPC's. */
export function grpcFailure(thrown: unknown, client: keyof typeof FAILURE_BYTES = "ours"): StatusObject {
  const error = RigError.from(thrown);
  const metadata = new Metadata();
  metadata.set(CODE_KEY, error.code);
  metadata.set(FAILURE_KEY, fitted(error, FAILURE_BYTES[client]));
  const code = STATUSES.find(([codes]) => codes.test(error.code))?.[1] ?? status.FAILED_PRECONDITION;
  return { code, details: cut(`${error.message} ${error.hint}`, SENTENCE_LENGTH), metadata };
}
