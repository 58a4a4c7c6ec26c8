import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { systemCode } from "../../api/errors.js";
import { writeAtomically } from "../../base/write-atomically.js";

export interface StoredInvite {
  /** Of the proof, which cannot be worked out from it. */
  digest: string;
  createdAt: number;
  manage: boolean;
  /** The fingerprint of the host that joined with it. */
  usedBy?: string;
  /** Those of hosts that were removed after it was made. */
  barred: string[];
}

/** So that a late joiner is told that its code has expired, rather than that it is unknown. */
const KEPT_MS = 86_400_000;

/** Invites are kept in the home, not in the database, so no backup holds one and no restore brings back a used one. */
export class InviteFile {
  readonly #path: string;

  constructor(home: string) {
    this.#path = join(home, "invites.json");
  }

  read(): StoredInvite[] {
    try {
      return existsSync(this.#path) ? [...JSON.parse(readFileSync(this.#path, "utf8"))] : [];
    } catch (error) {
      if (systemCode(error)) throw error;
      // A damaged file admits nobody, and the next invite replaces it.
      return [];
    }
  }

  write(invites: StoredInvite[], now: number): void {
    writeAtomically(this.#path, JSON.stringify(invites.filter(({ createdAt }) => now - createdAt < KEPT_MS)));
  }
}
