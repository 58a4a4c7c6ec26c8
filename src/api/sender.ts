import { RigError } from "./errors.js";
import { type Address, checkSeatName } from "./names.js";

/** Admits a sender that was claimed on `origin`, the host that we know the claim came from. */
export function checkSender(claimed: Address | undefined, origin: string): Address {
  if (claimed?.host !== origin) {
    throw new RigError(
      "sender_forged",
      `The sender names the host ${JSON.stringify(claimed?.host.slice(0, 128) ?? "")}, but the call comes from ${origin}.`,
      "Give the sender as seat@rig: the node adds its own id.",
    );
  }
  return { seat: checkSeatName(claimed.seat), host: origin };
}
