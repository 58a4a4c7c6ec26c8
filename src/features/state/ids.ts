import { type SQL, type SQLWrapper, sql } from "drizzle-orm";

export const VERSION_DIGITS = 10;

export interface KeyRef {
  taskId: string;
  key: string;
}

export interface VersionRef extends KeyRef {
  version: number;
}

/** Names are quoted as JSON, so any text may be one and no name is the start of another. */
export function taskPrefix(taskId: string): string {
  return JSON.stringify(taskId);
}

export function keyPrefix({ taskId, key }: KeyRef): string {
  return taskPrefix(taskId) + JSON.stringify(key);
}

export function recordId(ref: VersionRef): string {
  return keyPrefix(ref) + String(ref.version).padStart(VERSION_DIGITS, "0");
}

export function versionOf(id: string): number {
  return Number(id.slice(-VERSION_DIGITS));
}

/** A range that an index serves. What follows a prefix is a quote or a digit, and both sort before the colon. */
export function under(id: SQLWrapper, prefix: string | SQLWrapper): SQL {
  return sql`${id} > ${prefix}::text and ${id} < (${prefix}::text || ':')`;
}

/** A list as rows of one column, under one statement text whatever its length. */
export function listed(values: string[]): SQL {
  return sql`json_array_elements_text(${JSON.stringify(values)}::text::json)`;
}
