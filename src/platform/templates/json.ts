import { stepFailure } from "../../api/runs.js";
import { stringifyJson } from "../../base/json.js";
import { asText, type Piece } from "./pieces.js";

/** Whether the author began this text as a JSON list or object. */
export function startsAsJson([first]: Piece[]): boolean {
  return typeof first === "string" && /^\s*[[{]/.test(first);
}

/** Joins JSON text so that each value is part of one string, or else one value. With `lines`, each line is a document. */
export function buildJson(pieces: Piece[], lines = false): string {
  let json = "";
  let quoted = false;
  for (const piece of pieces) {
    if (typeof piece === "string") {
      for (const [token] of piece.matchAll(/\\[\s\S]|"/g)) if (token === '"') quoted = !quoted;
      json += piece;
    } else if (quoted) {
      json += JSON.stringify(asText(piece.value)).slice(1, -1);
    } else {
      json += piece.filter === "json" || piece.filter === "jsonify" ? piece.value : stringifyJson(piece.value);
    }
  }
  try {
    for (const document of lines ? json.split("\n").filter((line) => line.trim()) : [json]) JSON.parse(document);
    return json;
  } catch {
    const hint = "Check its commas and quotes, or write `body` as a YAML map.";
    throw stepFailure(`${lines ? "A line of the body" : "The body starts like JSON, and"} is not valid JSON.`, hint, {
      final: true,
    });
  }
}
