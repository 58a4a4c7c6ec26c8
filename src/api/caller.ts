import type { Seen } from "./gen/rigmesh/v1/common.js";
import { type Address, NODE_SENDER } from "./names.js";

/** Who is acting, as the node established it. */
export interface Caller extends Address {
  /** The call came from inside `seat`, proven by its token. */
  inSeat: boolean;
  /** This host's operator, or the operator of a peer that may manage this host. */
  operator: boolean;
  /** The calling process, if it is on this machine and said which it is. */
  pid?: number | undefined;
  /** What the caller was looking at when it decided on the call. */
  seen?: Seen | undefined;
}

/** The node itself acts with the operator's rights. */
export function nodeCaller(host: string): Caller {
  return { seat: NODE_SENDER, host, inSeat: false, operator: true };
}
