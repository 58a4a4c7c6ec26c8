import { isUtf8 } from "node:buffer";
import { parseUserJson } from "../../api/data.js";
import { RigError } from "../../api/errors.js";
import { field } from "../../base/json.js";

/** JSON, or GitHub's form with JSON in its `payload`. The body itself tells which, since Content-Type is not signed. */
export function parsePayload(body: Buffer): unknown {
  if (!isUtf8(body)) throw new RigError("invalid_argument", "The payload is not UTF-8 text.", "Send JSON.");
  const text = new TextDecoder().decode(body);
  const json = text.startsWith("payload=") ? new URLSearchParams(text).get("payload") : text;
  return parseUserJson("payload", json ?? "");
}

/** What GitHub sends once, to test a new webhook. */
export function isPing(event: unknown): boolean {
  return field(event, "zen") !== undefined && field(event, "hook_id") !== undefined;
}
