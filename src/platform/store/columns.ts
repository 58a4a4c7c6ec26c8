import { bigint, customType, pgSchema } from "drizzle-orm/pg-core";
import { parseJson, stringifyJson } from "../../base/json.js";

/** Every table lives in this schema, so a server's database may hold other things too. */
export const schema = pgSchema("rigmesh");

/**
 * Any JSON value, users' text included, kept as its JSON source. `text` and `jsonb` refuse NUL and lone surrogates;
 * their escapes are plain characters.
 */
export function payload<T>(name: string) {
  return customType<{ data: T; driverData: string }>({
    dataType: () => "text",
    toDriver: (value) => stringifyJson(value),
    fromDriver: (source) => parseJson(source),
  })(name);
}

/** A name or id that has passed its grammar. Bytewise order makes its index fast and independent of the locale. */
export function name<T extends string = string>(column: string) {
  return customType<{ data: T }>({ dataType: () => 'text COLLATE "C"' })(column);
}

export function bytes(name: string) {
  return customType<{ data: Buffer }>({ dataType: () => "bytea" })(name);
}

/** A `Transaction.seq()` number, or a time in milliseconds since 1970. */
export function int53(name: string) {
  return bigint(name, { mode: "number" });
}
