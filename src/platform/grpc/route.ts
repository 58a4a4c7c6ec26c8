import type { Caller } from "../../api/caller.js";
import { decode, encode, type Method } from "../../api/rpc.js";

/** A client's stream, which carries many calls. */
export interface Pipe {
  /** Undefined if the client keeps up with its answers. Otherwise it resolves once it has read them, or has gone. */
  drained(): Promise<void> | undefined;
}

/** What a handler knows of its call, however it arrived. */
export interface Call {
  /** Throws if the caller claims to be someone it is not. */
  readonly caller: Caller;
  /** The host that forwarded the call; undefined for a call from this machine. */
  readonly peer: { id: string; manage: boolean } | undefined;
  /** Aborts when the caller has gone. */
  readonly signal: AbortSignal;
  readonly pipe?: Pipe | undefined;
}

/** Passes the call on to the linked host that can answer it. */
export type Forward = (host: string, request: Buffer) => Promise<Buffer>;

export interface Route {
  method: Method;
  /** It is served on the caller's host even if the rig's layout puts its seat on another. */
  findsItsSeat?: true;
  serve(request: Buffer, call: Call, forward: Forward): Promise<Buffer>;
}

/** Calls on one stream reach their handlers in order; a handler keeps that order by not awaiting before it writes. */
export function route<Request, Response>(
  method: Method<Request, Response>,
  handle: (
    request: Request,
    call: Call,
    forward: (host: string, changed?: Request) => Promise<Response>,
  ) => NoInfer<Response> | Promise<NoInfer<Response>>,
): Route {
  return {
    method,
    serve: async (request, call, forward) => {
      const response = await handle(decode(method.requestType, request), call, async (host, changed) =>
        decode(method.responseType, await forward(host, changed ? encode(method.requestType, changed) : request)),
      );
      return encode(method.responseType, response);
    },
  };
}
