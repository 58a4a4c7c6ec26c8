import type { Log } from "../../base/log.js";
import type { Abortable, Invocation } from "../../platform/grpc/multiplexer.js";
import type { Store } from "../../platform/store/store.js";
import type { Clones } from "./clones.js";
import type { Identity } from "./identity.js";
import type { Link } from "./link.js";
import type { Outbox } from "./outbox.js";
import type { Comparison } from "./reconcile.js";
import type { RecordHandlers } from "./records.js";
import type { Peer, Registry } from "./registry.js";
import type { StreamHandler } from "./streams.js";

/** What links need from the mesh around them. */
export interface LinkContext {
  self: Identity;
  /** Of this start and those before it, newest first. */
  bootIds: string[];
  store: Store;
  log: Log;
  registry: Registry;
  outbox: Outbox;
  handlers: RecordHandlers;
  comparisons: readonly Comparison[];
  clones: Clones;
  streams: ReadonlyMap<string, StreamHandler>;
  serve(invocation: Invocation, abort: Abortable, peer: Peer): Promise<Buffer>;
  seatNames(): string[];
  links(): Link[];
  stateChanged(): void;
}
