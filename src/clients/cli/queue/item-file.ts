import { checkNesting } from "../../../api/data.js";
import { messageOf, RigError } from "../../../api/errors.js";
import { LIMITS, tooLarge } from "../../../api/limits.js";
import type { Given } from "../../../api/verb.js";
import type { queue } from "../../../api/verbs/queue.js";
import { isObject, LongNumber, parseJson, stringifyJson } from "../../../base/json.js";
import { nearest } from "../../../base/nearest.js";
import { decodeText, readChunks } from "../input.js";
import { commaList } from "../verb.js";

export type NewItem = Given<typeof queue.create.input>;

const TEXT_KEYS = [
  "destination",
  "body",
  "summary",
  "priority",
  "tier",
  "id",
  "taskId",
  "expiresAt",
  "notBefore",
] as const;
const LIST_KEYS = ["tags", "after"] as const;
const KEYS: string[] = [...TEXT_KEYS, ...LIST_KEYS];
/** A body at its limit, with every byte escaped. */
const LONGEST_LINE_BYTES = 6 * LIMITS.bodyBytes + 65_536;
const NEWLINE = 0x0a;

/** Taken line by line, such a file would give many errors that miss the cause, and perhaps a few of its items. */
function checkForm(path: string, start: string): void {
  const name = path === "-" ? "The input" : path;
  const whole = /^\s*(\[|\{\s*\n)/.exec(start)?.[1];
  if (whole) {
    const hint = `Convert it with \`jq -c '${whole === "[" ? ".[]" : "."}'\`.`;
    throw new RigError("invalid_file", `${name} is JSON, but not with one object on each line.`, hint);
  }
  if (/^[^\n]*\}\r\{/.test(start)) {
    throw new RigError("invalid_file", `${name} has only CR at the ends of its lines.`, "Save it with LF or CRLF.");
  }
}

/** Splits as bytes, so that a line past the limit is refused before it is whole. */
export async function* readLines(path: string): AsyncGenerator<Buffer[]> {
  let rest: Buffer = Buffer.alloc(0);
  let first = true;
  for await (const chunk of readChunks(path)) {
    if (first) checkForm(path, chunk.toString());
    first = false;
    const lines: Buffer[] = [];
    rest = Buffer.concat([rest, chunk]);
    for (let end = rest.indexOf(NEWLINE); end >= 0; end = rest.indexOf(NEWLINE)) {
      lines.push(rest.subarray(0, end));
      rest = rest.subarray(end + 1);
    }
    yield lines;
    if (rest.length > LONGEST_LINE_BYTES) throw tooLarge(`line in ${path}`, LONGEST_LINE_BYTES);
  }
  if (rest.length > 0) yield [rest];
}

function badLine(message: string): RigError {
  return new RigError(
    "invalid_file",
    message,
    'Write one object a line, such as {"destination": "dev-main@shop", "body": "Fix the login"}.',
  );
}

function textOf(key: string, value: unknown): string | undefined {
  if (value === undefined || value === null) return undefined;
  if (typeof value !== "object" || value instanceof LongNumber) return String(value);
  if (key === "body") return stringifyJson(value);
  throw badLine(`"${key}" must be text.`);
}

/** The item on one line of JSON Lines; nothing for a blank line. What the line leaves out comes from `defaults`. */
export function parseItemLine(bytes: Buffer, defaults: Partial<NewItem>): NewItem | undefined {
  const line = decodeText(bytes, "It").trim();
  if (line === "") return undefined;
  checkNesting("line", line);
  let parsed: unknown;
  try {
    parsed = parseJson(line);
  } catch (error) {
    throw badLine(`It is not JSON (${messageOf(error)}).`);
  }
  if (!isObject(parsed)) throw badLine("It is not a JSON object.");
  const given = new Map<string, unknown>(Object.entries(parsed));
  for (const key of given.keys()) {
    if (!KEYS.includes(key)) {
      const [guess] = nearest(key, KEYS);
      throw new RigError(
        "invalid_file",
        `It has the unknown key ${JSON.stringify(key)}.`,
        guess ? `Did you mean "${guess}"?` : `The keys are ${KEYS.join(", ")}.`,
      );
    }
  }
  const item = { ...defaults };
  // The node is what refuses a priority or a tier that does not exist.
  const texts: Partial<Record<(typeof TEXT_KEYS)[number], unknown>> = item;
  for (const key of TEXT_KEYS) texts[key] = textOf(key, given.get(key)) ?? defaults[key];
  for (const key of LIST_KEYS) {
    const list = given.get(key);
    if (Array.isArray(list)) item[key] = list.flatMap((each) => textOf(key, each) ?? []);
    else if (list !== undefined && list !== null) item[key] = commaList(textOf(key, list) ?? "");
  }
  const { destination, body } = item;
  if (destination === undefined || body === undefined)
    throw badLine(`It has no "${body === undefined ? "body" : "destination"}".`);
  return { ...item, destination, body };
}
