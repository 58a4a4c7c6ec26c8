import { isSafeNumber } from "lossless-json";

export type JsonObject = Record<string, unknown>;

/** Stands for a long number inside a string while the native parser or printer runs. No user's text can guess it. */
const MARK = `long-number-${Math.random().toString(36).slice(2)}:`;
const MARKED = new RegExp(`"${MARK}([^"]+)"`, "g");
/** Any number that a double cannot hold has 16 digits or a large exponent. */
const MAY_BE_LONG = /\d[\d.]{15}|\d[eE][+-]?\d{3}/;
const QUOTE_OR_NUMBER = /\\.|"|-?\d[\d.eE+-]*/g;
export const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

/** How many long numbers the running `stringifyJson` has met. Undefined outside one. */
let marked: number | undefined;

/** A number that a double would round, such as a 64-bit id, kept as it was written. */
export class LongNumber {
  constructor(readonly digits: string) {}

  toString(): string {
    return this.digits;
  }

  /** Lets `<` and `>` compare it exactly. */
  [Symbol.toPrimitive](hint: string): string | number | bigint {
    if (hint !== "number") return this.digits;
    return /^-?\d{1,1000}$/.test(this.digits) ? BigInt(this.digits) : Number(this.digits);
  }

  /** Plain `JSON.stringify` cannot print it as a number, and gets the digits as text. */
  toJSON(): string {
    if (marked === undefined) return this.digits;
    marked++;
    return MARK + this.digits;
  }
}

const interned = new Map<string, WeakRef<LongNumber>>();
const collected = new FinalizationRegistry(
  (digits: string) => interned.get(digits)?.deref() ?? interned.delete(digits),
);

/** The same digits give the same object, so that `===` works on long numbers as it does on others. */
function longNumber(digits: string): LongNumber {
  const known = interned.get(digits)?.deref();
  if (known) return known;
  const made = new LongNumber(digits);
  interned.set(digits, new WeakRef(made));
  collected.register(made, digits);
  return made;
}

/** A number in JSON's syntax, as a double if that keeps its digits. */
export function parseNumber(text: string): number | LongNumber {
  return isSafeNumber(text) ? Number(text) : longNumber(text);
}

/** JSON text with each long number in a marked string, in which it survives code that parses and prints natively. */
export function quoteLongNumbers(json: string): string {
  if (!MAY_BE_LONG.test(json)) return json;
  let quoted = false;
  return json.replace(QUOTE_OR_NUMBER, (token) => {
    if (token === '"') quoted = !quoted;
    return !quoted && JSON_NUMBER.test(token) && !isSafeNumber(token) ? `"${MARK}${token}"` : token;
  });
}

/** The inverse of `quoteLongNumbers`. */
export function unquoteLongNumbers(json: string): string {
  return json.replace(MARKED, "$1");
}

/** As `JSON.parse`, for users' data: a number that a double would round becomes a `LongNumber`. */
export function parseJson<T = unknown>(json: string): T {
  const rounded = JSON.parse(json);
  const exact = typeof rounded === "string" ? json : quoteLongNumbers(json);
  if (exact.length === json.length) return rounded;
  return JSON.parse(exact, (_key, value) =>
    typeof value === "string" && value.startsWith(MARK) ? longNumber(value.slice(MARK.length)) : value,
  );
}

/** As `JSON.stringify`, and the inverse of `parseJson`. A `bigint` is written as a number. */
export function stringifyJson(value: unknown, indent?: number, replace?: (value: unknown) => unknown): string {
  const print = (each: typeof replace): string => {
    marked = 0;
    const json = JSON.stringify(value, each && ((_key, field) => each(field)), indent);
    return marked === 0 ? json : unquoteLongNumbers(json);
  };
  try {
    return print(replace);
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    // A replacer is slow, so it is used only once the native printer has met a bigint.
    return print((field) =>
      typeof field === "bigint" ? new LongNumber(String(field)).toJSON() : replace ? replace(field) : field,
    );
  } finally {
    marked = undefined;
  }
}

/** Whether the arrays and objects in this JSON text nest more than `limit` deep. It does not recurse. */
export function nestsDeeperThan(json: string, limit: number): boolean {
  if (json.length <= limit) return false;
  let depth = 0;
  let quoted = false;
  for (const [token] of json.matchAll(/\\.|["[\]{}]/g)) {
    if (token === '"') quoted = !quoted;
    else if (quoted) continue;
    else if (token === "]" || token === "}") depth--;
    else if (++depth > limit) return true;
  }
  return false;
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof LongNumber);
}

/** The value under `key`, if `value` is an object that has it. */
export function field(value: unknown, key: string): unknown {
  return isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}
