import type { Socket } from "node:net";

/** The way that a wire takes to its peer. */
export interface Path {
  /** The peer that relays it. */
  via?: string;
  /** The address that we dialed. */
  url?: string;
  /** Makes one more connection the same way. Only the side that dialed has it. */
  connect?: () => Promise<Socket>;
}

/**
 * Whether the stream in use stays when the same node offers another. Both ends must agree: a direct one beats a relayed
 * one, and of two that crossed, the one that the lower id dialed wins. Otherwise the older has been given up.
 */
export function keepsPlace(current: Path, offered: Path, ourIdIsLower: boolean): boolean {
  if ((current.via === undefined) !== (offered.via === undefined)) return current.via === undefined;
  const [dialedCurrent, dialedOffered] = [current.connect !== undefined, offered.connect !== undefined];
  return dialedCurrent !== dialedOffered && dialedCurrent === ourIdIsLower;
}

/** Whether `offered` comes from the side that dialed `current`, and the same way, so that side has given `current` up. */
export function isRedial(current: Path, offered: Path): boolean {
  return !current.via === !offered.via && !current.connect === !offered.connect;
}

/**
 * Whether a relayed stream that the peer offers is turned down for one of `open` that we are still dialing. Both ends
 * look for a relay at the same moment, and a stream that came up only to lose would fail its calls.
 */
export function losesToOurRelay(offered: Path, open: Iterable<Path>, ourIdIsLower: boolean): boolean {
  return (
    ourIdIsLower &&
    offered.via !== undefined &&
    !offered.connect &&
    [...open].some(({ via, connect }) => via && connect)
  );
}
