import type { Environment } from "../environment.js";
import type { RigError } from "../errors.js";
import type { Seen, Target } from "../gen/rigmesh/v1/common.js";
import type { Method } from "../rpc.js";

export interface CallOptions {
  /** Runs the call on this linked host. */
  host?: string | undefined;
  /** Runs the call on the host of this seat. */
  target?: Target | undefined;
  /** The sender, for a caller outside a seat. */
  source?: string | undefined;
  /** Has the call refused if this has changed meanwhile. */
  seen?: Seen | undefined;
  signal?: AbortSignal | undefined;
  /** For calls that are not batched. The request's own `waitMs` is added to it. */
  timeoutMs?: number;
  /** `false` leaves a stopped node stopped, as anything that runs in the background should. */
  start?: boolean;
  /** Nobody approves the call, as with a seat's tools, so the seat may attach only its own files. */
  unattended?: boolean;
  /** A verb that reads page after page fails once it has this much. */
  limitBytes?: number;
  /** Told where things stand, by a verb that follows its work to the end. */
  onProgress?: (line: string) => void;
  /** With `allHosts`: called for each host that gave no answer. Without it, such a host fails the call. */
  onMissingHost?: ((host: string, error: RigError) => void) | undefined;
}

/** What a verb needs of the connection to its node. */
export interface NodeClient {
  /** The caller's environment. */
  readonly env: NodeJS.ProcessEnv;
  call<Request, Response, Init>(
    method: Method<Request, Response, Init>,
    init: NoInfer<Init>,
    options?: CallOptions,
  ): Promise<Response>;
}

/** The caller's folder and environment, for a request. They mean nothing on another host, and never cross a link. */
export function unlessRemote(
  host: string | undefined,
  env: Environment,
  directory?: string,
): { directory?: string; env?: Environment } {
  return host ? {} : { directory: directory ?? process.cwd(), env };
}
