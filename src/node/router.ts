import { accessOf } from "../api/access.js";
import type { Caller } from "../api/caller.js";
import { RigError } from "../api/errors.js";
import { triple } from "../api/names.js";
import { needsManage, notRelayed } from "../api/remote.js";
import { decode, encode, type Method, pathOf } from "../api/rpc.js";
import { indexBy } from "../base/collections.js";
import type { Log } from "../base/log.js";
import { NotReady } from "../base/not-ready.js";
import type { Identity } from "../features/hosts/identity.js";
import type { Mesh } from "../features/hosts/mesh.js";
import type { Abortable, Invocation } from "../platform/grpc/multiplexer.js";
import type { Call, Forward, Pipe, Route } from "../platform/grpc/route.js";
import { explain } from "../platform/store/database.js";
import { localCaller, peerCaller } from "./resolve-caller.js";

export type CallObserver = (path: string, durationMs: number, failure: RigError | undefined) => void;

/** The one door for unary calls, whether they come alone, in a batch or from a peer. */
export class Router {
  readonly routes: Map<string, Route>;

  constructor(
    routes: Route[],
    private readonly mesh: Mesh,
    private readonly log: Log,
    private readonly observe: CallObserver,
  ) {
    this.routes = indexBy(routes, ({ method }) => pathOf(method));
  }

  async serve(invocation: Invocation, abort: Abortable, peer?: Call["peer"], pipe?: Pipe): Promise<Buffer> {
    const route = this.routes.get(invocation.path);
    if (!route) {
      throw new RigError(
        "protocol_mismatch",
        `${this.mesh.self.id} does not know this call.`,
        "Upgrade rigmesh there.",
      );
    }
    const startedAt = performance.now();
    let failure: RigError | undefined;
    try {
      return await this.#dispatch(route, invocation, new IncomingCall(this.mesh.self, invocation, abort, peer, pipe));
    } catch (thrown) {
      // A handler runs users' code before it changes anything, so it can be called again.
      if (thrown instanceof NotReady) return thrown.ready.then(() => this.serve(invocation, abort, peer, pipe));
      const error = explain(thrown);
      // A handler that waits is ended by its caller's going.
      const wasLeft = error instanceof Error && error.name === "AbortError" && abort.signal.aborted;
      if (!(error instanceof RigError) && !wasLeft)
        this.log.error({ err: error, path: invocation.path }, "a call broke");
      failure = RigError.from(error);
      throw failure;
    } finally {
      this.observe(invocation.path, performance.now() - startedAt, failure);
    }
  }

  #dispatch(route: Route, { path, header, request }: Invocation, call: Call): Promise<Buffer> {
    const forward: Forward = (host, request) => {
      if (call.peer) throw notRelayed(this.mesh.self.id, host);
      return this.mesh.call(
        host,
        { path, header: { source: triple(call.caller), seen: header?.seen }, request },
        call.signal,
      );
    };
    if (call.peer && accessOf(route.method) !== "peer") {
      if (accessOf(route.method) === "local") {
        throw new RigError(
          "remote_denied",
          "This cannot be done from another host.",
          `Run it on ${this.mesh.self.id}.`,
        );
      }
      if (!call.peer.manage) throw needsManage(this.mesh.self.id, call.peer.id);
    }
    // Before any name is looked up: the refusal of an unknown one lists our hosts.
    if (call.peer && (header?.host ?? header?.target))
      throw notRelayed(this.mesh.self.id, header.host ?? "the seat's host");
    const host = header?.target
      ? this.mesh.locate(header.target, "allowed").host
      : this.mesh.resolve(header?.host ?? this.mesh.self.id);
    if (host === this.mesh.self.id) return route.serve(request, call, forward);
    const byLayout = header?.target !== undefined && (header.target.host ?? header.target.suffix) === undefined;
    if (byLayout && route.findsItsSeat) return route.serve(request, call, forward);
    return forward(host, byLayout ? withoutEnvironment(route.method, request) : request);
  }
}

/** A client that names a seat alone cannot know that it is on another host, and so sends its variables. */
function withoutEnvironment({ requestType }: Method, request: Buffer): Buffer {
  const decoded = decode(requestType, request);
  return decoded instanceof Object && "env" in decoded ? encode(requestType, { ...decoded, env: {} }) : request;
}

class IncomingCall implements Call {
  #caller: Caller | undefined;

  constructor(
    private readonly self: Identity,
    private readonly invocation: Invocation,
    private readonly abort: Abortable,
    readonly peer: Call["peer"],
    readonly pipe: Pipe | undefined,
  ) {}

  get caller(): Caller {
    const header = this.invocation.header ?? {};
    this.#caller ??= this.peer ? peerCaller(this.peer, header) : localCaller(this.self, header);
    if (header.seen) this.#caller = { ...this.#caller, seen: header.seen };
    return this.#caller;
  }

  get signal(): AbortSignal {
    return this.abort.signal;
  }
}
