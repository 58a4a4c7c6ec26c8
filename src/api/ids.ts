import { randomBytes } from "node:crypto";
import { RigError } from "./errors.js";
import { isoTime } from "./rpc.js";

export function mintMessageId(): string {
  return randomBytes(8).toString("hex");
}

export function isMintedMessageId(id: string): boolean {
  return /^[0-9a-f]{16}$/.test(id);
}

/** What an envelope shows: the start of a minted id, or the whole of one that a user chose. */
export function shortId(id: string): string {
  return /^[0-9a-f]{16}/.test(id) ? id.slice(0, 8) : id;
}

let counter: number | undefined;
let minted = { second: Number.NaN, prefix: "" };

/** Sorts by time, which keeps the table's index compact. The count starts at random, so processes do not collide. */
export function mintItemId(): string {
  counter = ((counter ?? randomBytes(6).readUIntBE(0, 6)) + 1) % 2 ** 48;
  const second = Math.floor(Date.now() / 1000);
  if (second !== minted.second)
    minted = {
      second,
      prefix: `qitem-${isoTime(second * 1000)
        .replace(/\D/g, "")
        .slice(0, 14)}-`,
    };
  // In halves: V8 prints a number above 2 ** 31 in hex by repeated division of doubles.
  const hex = (half: number): string => half.toString(16).padStart(6, "0");
  return minted.prefix + hex(Math.floor(counter / 2 ** 24)) + hex(counter % 2 ** 24);
}

export function isMintedItemId(id: string): boolean {
  return /^qitem-\d{14}-[0-9a-f]{12}$/.test(id);
}

/** Sorts by time, as do the rows of its steps and outputs, whose keys start with it. */
export function mintRunId(): string {
  return `run-${Date.now().toString(36)}${randomBytes(4).toString("hex")}`;
}

export function isMintedRunId(id: string): boolean {
  return /^run-[0-9a-z]{8}[0-9a-f]{8}$/.test(id);
}

export const MERGE_ID_LENGTH = "merge-".length + 16;

/** Also the id of the run that carries the merge out. */
export function mintMergeId(): string {
  return mintRunId().replace("run-", "merge-");
}

export function isMergeId(id: string): boolean {
  return /^merge-[0-9a-z]{16}$/.test(id);
}

export function checkMergeId(id: string): string {
  if (isMergeId(id)) return id;
  const hint = 'Write "merge-" and 16 digits or small letters, or leave it out.';
  throw new RigError("invalid_argument", `${JSON.stringify(id.slice(0, 40))} is not a merge's id.`, hint);
}
