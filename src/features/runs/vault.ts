import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { eq, sql } from "drizzle-orm";
import { sha256 } from "../../base/secrets.js";
import { writeAtomically } from "../../base/write-atomically.js";
import type { Database } from "../../platform/store/database.js";
import { keysUnder } from "../../platform/store/key-range.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { vaultEntries } from "./tables.js";

export const KEY_FILE = "runs.key";
const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** The id of an entry. `#` is in no step's name. */
export function entryId(run: string, what: "#values" | "#plan" | "#inputs" | `${string}/${number}`): string {
  return `${run}/${what}`;
}

/**
 * Keeps what holds a run's secrets: its variables, and the whole of any data that is stored masked. The entries are in
 * the database, so they commit with the run, and are encrypted with a key that is only in the home.
 */
export class Vault {
  #key: Buffer | undefined;

  constructor(private readonly home: string) {}

  add(tx: Transaction, id: string, text: string): void {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, this.#loadKey(), nonce).setAAD(Buffer.from(id));
    const bytes = Buffer.concat([nonce, cipher.update(text), cipher.final(), cipher.getAuthTag()]);
    tx.insert(vaultEntries, { id, encrypted: bytes.toString("base64") });
  }

  replace(tx: Transaction, id: string, text: string): void {
    tx.delete(vaultEntries, id);
    this.add(tx, id, text);
  }

  /** Undefined if there is no such entry, and null if it was written with another key. */
  async read(db: Database, id: string): Promise<string | null | undefined> {
    const [entry] = await db.select().from(vaultEntries).where(eq(vaultEntries.id, id));
    if (!entry) return undefined;
    const bytes = Buffer.from(entry.encrypted, "base64");
    try {
      const decipher = createDecipheriv(CIPHER, this.#loadKey(), bytes.subarray(0, NONCE_BYTES));
      decipher.setAAD(Buffer.from(id)).setAuthTag(bytes.subarray(-TAG_BYTES));
      return Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]).toString();
    } catch {
      return null;
    }
  }

  #loadKey(): Buffer {
    if (this.#key) return this.#key;
    const path = join(this.home, KEY_FILE);
    if (!existsSync(path)) writeAtomically(path, `${randomBytes(32).toString("hex")}\n`);
    this.#key = Buffer.from(sha256(readFileSync(path, "utf8").trim()), "hex");
    return this.#key;
  }
}

export async function deleteVaultEntries(tx: Transaction, run: string): Promise<void> {
  await tx.db.execute(sql`delete from ${vaultEntries} where ${keysUnder(vaultEntries.id, run)}`);
}
