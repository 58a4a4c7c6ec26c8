import { BinaryWriter } from "@bufbuild/protobuf/wire";
import { RigError } from "./errors.js";

export interface Codec<T> {
  encode(message: T, writer?: BinaryWriter): BinaryWriter;
  decode(bytes: Uint8Array): T;
}

/** One RPC as ts-proto describes it. `Init` is its request with every field optional. */
export interface Method<Request = unknown, Response = unknown, Init = never> {
  name: string;
  requestType: Codec<Request> & { fromPartial(init: Init): Request };
  requestStream: boolean;
  responseType: Codec<Response>;
  options: { idempotencyLevel?: string };
}

export const HEADER_KEY = "rig-call-bin";
export const FAILURE_KEY = "rig-error-bin";

const paths = new Map<Method, string>();

/** A service's methods, each of which can then be passed alone to whatever calls or serves it. */
export function methodsOf<M extends Record<string, Method>>(service: { fullName: string; methods: M }): M {
  for (const method of Object.values(service.methods)) paths.set(method, `/${service.fullName}/${method.name}`);
  return service.methods;
}

export function pathOf(method: Method): string {
  const path = paths.get(method);
  if (path === undefined) throw new Error(`${method.name} does not come from api/services.ts`);
  return path;
}

export function allMethods(): Method[] {
  return [...paths.keys()];
}

/** A new writer grows its buffer several times for each message, so one is kept unless it has grown large. */
let spareWriter: BinaryWriter | undefined;
const LARGEST_SPARE_BYTES = 256 * 1024;

export function encode<T>(codec: Codec<T>, message: T): Buffer {
  const writer = spareWriter ?? new BinaryWriter();
  // If this throws, the writer is left half full, and must not be used again.
  spareWriter = undefined;
  const bytes = codec.encode(message, writer).finish();
  if (bytes.length < LARGEST_SPARE_BYTES) spareWriter = writer;
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

/** Decodes bytes that came from another process. */
export function decode<T>(codec: Codec<T>, bytes: Uint8Array): T {
  try {
    return codec.decode(bytes);
  } catch {
    throw new RigError("protocol_mismatch", "A message could not be decoded.", "Run the same rigmesh on both ends.");
  }
}

/** What grpc-js needs to serve or call a method. */
export function grpcMethod<Request, Response>(method: Method<Request, Response>) {
  return {
    path: pathOf(method),
    requestStream: method.requestStream,
    responseStream: method.requestStream,
    requestSerialize: (request: Request): Buffer => encode(method.requestType, request),
    requestDeserialize: (bytes: Buffer): Request => method.requestType.decode(bytes),
    responseSerialize: (response: Response): Buffer => encode(method.responseType, response),
    responseDeserialize: (bytes: Buffer): Response => method.responseType.decode(bytes),
  };
}

/** The failure in the trailers of a gRPC error, if the other end sent one. */
export function failureIn(error: unknown): RigError | undefined {
  if (!hasTrailers(error)) return undefined;
  const [failure] = error.metadata?.get(FAILURE_KEY) ?? [];
  return failure === undefined ? undefined : RigError.parse(String(failure));
}

function hasTrailers(error: unknown): error is { metadata?: { get(key: string): unknown[] } } {
  return error instanceof Error && "metadata" in error;
}

/** The rows of one commit share their time, and formatting it is slow. */
let last = { ms: Number.NaN, text: "" };

export function isoTime(ms: number): string;
export function isoTime(ms: number | null | undefined): string | undefined;
export function isoTime(ms: number | null | undefined): string | undefined {
  if (ms === null || ms === undefined) return undefined;
  if (ms !== last.ms) last = { ms, text: new Date(ms).toISOString() };
  return last.text;
}
