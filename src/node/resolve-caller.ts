import type { Caller } from "../api/caller.js";
import { RigError } from "../api/errors.js";
import type { CallHeader } from "../api/gen/rigmesh/v1/common.js";
import { OPERATOR, splitTriple } from "../api/names.js";
import { checkSender } from "../api/sender.js";
import { sameSecret } from "../base/secrets.js";
import { type Identity, seatToken } from "../features/hosts/identity.js";

function seatOn(host: string, claimed: string): string {
  const split = splitTriple(claimed);
  return checkSender({ seat: split.seat, host: split.host ?? host }, host).seat;
}

/** The sender of a call from this machine. This stops mistakes, not other programs of the same user. */
export function localCaller(self: Identity, header: CallHeader): Caller {
  const source = header.source === undefined ? undefined : seatOn(self.id, header.source);
  const seat = header.seat === undefined ? (source ?? OPERATOR) : seatOn(self.id, header.seat);
  const inSeat = header.seatToken !== undefined;
  if (inSeat && !sameSecret(header.seatToken ?? "", seatToken(self, seat))) {
    throw new RigError(
      "sender_forged",
      `The seat token in this environment is not that of ${seat} on ${self.id}.`,
      "Inside a seat, leave OPENRIG_SESSION_NAME and OPENRIG_HOME as they were set.",
    );
  }
  if (inSeat && source !== undefined && source !== seat) {
    throw new RigError("sender_forged", `This is the seat ${seat}, so it cannot act as ${source}.`, "Drop --source.");
  }
  return { seat, host: self.id, inSeat, operator: seat === OPERATOR, pid: header.pid };
}

/** The sender of a call that a peer forwarded: the peer vouches for the seat, and its certificate for the host. */
export function peerCaller(peer: { id: string; manage: boolean }, header: CallHeader): Caller {
  const seat = seatOn(peer.id, header.source ?? OPERATOR);
  return { seat, host: peer.id, inSeat: false, operator: peer.manage && seat === OPERATOR };
}
