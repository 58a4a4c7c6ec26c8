import { isObject, stringifyJson } from "../../../base/json.js";
import { buildJson, startsAsJson } from "../../../platform/templates/json.js";
import { isTemplate, Template } from "../../../platform/templates/liquid.js";
import { asText } from "../../../platform/templates/pieces.js";
import { percentEncode } from "../../../platform/templates/url.js";
import type { CallAction, Start } from "../action.js";
import { checkHttpStep, fetchBody, HTTP_KEYS, requestOf } from "./request.js";

const JSON_TYPE = "application/json";

function isOneValue(written: string): boolean {
  return isTemplate(written) && Template.of(written).isExpression;
}

/** The body, and the type that it has unless the step names one. */
function encodeBody(call: Start, named = ""): { body?: string; type?: string } {
  const { body } = call.config;
  if (body === undefined) return {};
  const form = named.includes("x-www-form-urlencoded");
  if (form && isObject(body)) {
    const fields = Object.entries(body).map(([name, value]): [string, string] => [name, asText(value)]);
    return { body: String(new URLSearchParams(fields)) };
  }
  const lines = /ndjson|json-?l(ines)?\b/i.test(named);
  if (lines && Array.isArray(body)) return { body: body.map((record) => `${stringifyJson(record)}\n`).join("") };
  if (typeof body !== "string") return { body: stringifyJson(body), type: JSON_TYPE };
  const pieces = call.pieces("body");
  if (lines) return { body: isOneValue(asText(call.step.config.body)) ? pieces.join("") : buildJson(pieces, true) };
  if (startsAsJson(pieces) && (named === "" || /json/i.test(named))) {
    return { body: buildJson(pieces), type: JSON_TYPE };
  }
  if (form && pieces.length > 1) {
    return { body: pieces.map((piece) => (typeof piece === "string" ? piece : percentEncode(piece))).join("") };
  }
  const [first] = pieces;
  const encoded = pieces.length === 1 && typeof first === "object" && first.filter === "json";
  return { body, type: encoded ? JSON_TYPE : "text/plain; charset=utf-8" };
}

export const httpPost: CallAction = {
  config: {
    properties: { ...HTTP_KEYS, body: { description: "A map or list, sent as JSON, or text." } },
    required: ["url"],
  },
  check: checkHttpStep,
  run(call) {
    const request = requestOf(call, "POST");
    const { body, type } = encodeBody(call, request.headers["content-type"]);
    if (type) request.headers["content-type"] ??= type;
    return fetchBody(call, { ...request, body });
  },
};
