import { statfs } from "node:fs/promises";
import { MIB } from "../../api/limits.js";

/** What a transfer leaves free. The home's database may be on the same disk, and could otherwise not even store an alert. */
export const RESERVE_BYTES = 32 * MIB;

export async function freeBytes(folder: string): Promise<number> {
  const { bavail, bsize } = await statfs(folder);
  return bavail * bsize;
}
