import { RigError } from "./errors.js";
import { LIMITS } from "./limits.js";

/** The operator of a host, as a sender and as a destination. */
export const OPERATOR = "human@host";

/** A seat on a named host. On the wire and in tables the two stay separate fields. */
export interface Address {
  seat: string;
  host: string;
}

const RESERVED_HOST_IDS = ["local", "localhost", "host", "kernel", "external"];
const HOST_ID = /^[A-Za-z0-9][A-Za-z0-9._-]*$/;
// A leading "-" would turn the printed reply line's target into a flag.
const SEAT = /^[A-Za-z0-9_][A-Za-z0-9_-]*@[A-Za-z0-9._-]+$/;
const RECORD_ID = /^[A-Za-z0-9][A-Za-z0-9._:-]*$/;

export function triple({ seat, host }: Address): string {
  return `${seat}@${host}`;
}

export function sameAddress(a: Address, b: Address): boolean {
  return a.seat === b.seat && a.host === b.host;
}

export function seatName(pod: string, member: string, rig: string): string {
  return `${pod}-${member}@${rig}`;
}

/** Splits at the first `@`, so the rig of `a@b@c` is `b@c`. */
export function parseSeat(name: string): { member: string; rig: string } {
  const at = name.indexOf("@");
  return at < 0 ? { member: name, rig: "" } : { member: name.slice(0, at), rig: name.slice(at + 1) };
}

/** Separates what a user typed into a seat and, for a triple, its host. */
export function splitTriple(typed: string): { seat: string; host?: string } {
  const last = typed.lastIndexOf("@");
  const hasHost = last > typed.indexOf("@") && last < typed.length - 1;
  return hasHost ? { seat: typed.slice(0, last), host: typed.slice(last + 1) } : { seat: typed };
}

export function looksGenerated(hostId: string): boolean {
  return /^host-[0-9a-f]{8}$/.test(hostId);
}

export function checkNameLength(what: string, name: string): void {
  if (name.length <= LIMITS.nameLength) return;
  throw new RigError(
    "limit_exceeded",
    `The ${what} "${name.slice(0, 24)}…" is over the limit of ${LIMITS.nameLength} characters.`,
    "Use a shorter one.",
    { limit: LIMITS.nameLength },
  );
}

function checkName(what: string, name: string, grammar: RegExp, hint: string): string {
  checkNameLength(what, name);
  if (grammar.test(name)) return name;
  throw new RigError("invalid_argument", `${JSON.stringify(name)} is not a valid ${what}.`, hint);
}

export function checkHostId(id: string): string {
  if (RESERVED_HOST_IDS.includes(id.toLowerCase())) {
    throw new RigError("invalid_argument", `The host id "${id}" is reserved.`, "Choose another, such as `build-1`.");
  }
  return checkName(
    "host id",
    id,
    HOST_ID,
    'Start with a letter or digit; after that ".", "_" and "-" are allowed too.',
  );
}

/** A sender's name ends up in a line that is run in a shell, so every sender passes through here. */
export function checkSeatName(name: string): string {
  return checkName("seat name", name, SEAT, "Write it as pod-member@rig, such as dev-main@shop.");
}

/** An id that a client chose for a message or an item. */
export function checkId(id: string): string {
  return checkName(
    "id",
    id,
    RECORD_ID,
    'Start with a letter or digit; after that ".", ":", "_" and "-" are allowed too.',
  );
}

/** The sender of what the node itself has to say. A reply to it goes to the operator. */
export const NODE_SENDER = "rigmesh@host";

/** The source of work that a webhook started. It is no seat, and has nobody's rights. */
export const WEBHOOK_SENDER = "webhook@host";
/** The tag of an item that may hold a webhook's payload. */
export const OUTSIDE_TAG = "from-outside";
