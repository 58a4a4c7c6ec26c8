import { isObject } from "../../base/json.js";

/** The library gives its entries, and a command says on stderr if there are more. */
export interface Listing<T> {
  entries: T[];
  /** Whether the limit cut the list short. */
  more: boolean;
}

const PAGE_LIMIT = 1000;

export function isListing(value: unknown): value is Listing<unknown> {
  return isObject(value) && Array.isArray(value.entries) && typeof value.more === "boolean";
}

/** Joins the listings of several hosts. */
export function joinListings<T>(listings: Listing<T>[], limit: number, order?: (a: T, b: T) => number): Listing<T> {
  const entries = listings.flatMap((listing) => listing.entries);
  if (order && listings.length > 1) entries.sort(order);
  return { entries: entries.slice(0, limit), more: entries.length > limit || listings.some(({ more }) => more) };
}

/** Fetches pages until there are `limit` entries or no more. */
export async function collectPages<T>(
  limit: number,
  fetch: (page: { cursor: string | undefined; limit: number }) => Promise<{ entries: T[]; next?: string | undefined }>,
): Promise<Listing<T>> {
  const entries: T[] = [];
  let cursor: string | undefined;
  do {
    // One beyond the limit tells whether there is more.
    const page = await fetch({ cursor, limit: Math.min(limit + 1 - entries.length, PAGE_LIMIT) });
    entries.push(...page.entries);
    cursor = page.next;
  } while (cursor !== undefined && entries.length <= limit);
  return { entries: entries.slice(0, limit), more: entries.length > limit };
}
