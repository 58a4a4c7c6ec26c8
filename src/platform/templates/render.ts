import { stepFailure } from "../../api/runs.js";
import { ensure } from "../../base/collections.js";
import { isObject, type JsonObject } from "../../base/json.js";
import { isTemplate, Template, templateFault } from "./liquid.js";
import { Data, type Piece } from "./pieces.js";

export interface Scope {
  state: JsonObject;
  env: Record<string, string>;
  secrets: Record<string, string>;
}

const NEVER_STORED = /(?<![\w.-])(env|secrets|config)\b/;
const FALSE_VALUES: unknown[] = [false, null, undefined, 0, "", "false", "0"];

/** Applies `change` to every string in a JSON value but its keys. */
export function mapStrings(value: unknown, change: (text: string) => unknown): unknown {
  return typeof value === "string" ? change(value) : mapValues(value, (item) => mapStrings(item, change));
}

function mapValues(value: unknown, change: (item: unknown) => unknown): unknown {
  if (Array.isArray(value)) return value.map(change);
  return isObject(value) ? mapFields(value, change) : value;
}

export function mapFields(object: JsonObject, change: (item: unknown) => unknown): JsonObject {
  return Object.fromEntries(Object.entries(object).map(([key, item]) => [key, change(item)]));
}

/** Renders the templates of one step, each once. What comes out is data, and is never read as a template again. */
export class Renderer {
  readonly #scope: Scope & { config: JsonObject };
  readonly #rendered = new Map<string, Piece[]>();

  constructor(scope: Scope, config: JsonObject) {
    this.#scope = { ...scope, config: {} };
    for (const [key, written] of Object.entries(config)) {
      Object.defineProperty(this.#scope.config, key, { enumerable: true, get: () => this.value(written) });
    }
  }

  pieces(text: string): Piece[] {
    if (!isTemplate(text)) return [text];
    return ensure(this.#rendered, text, () => explained(text, (template) => template.render(this.#scope)));
  }

  /** A string that is one whole expression keeps the type of its value. */
  value(written: unknown): unknown {
    return mapStrings(written, (text) => this.#join(text, this.pieces(text)));
  }

  /** Like `value`, but a reference to a variable, a secret or the config stays as it was written. */
  forStorage(written: unknown): unknown {
    const hide = (piece: Piece): Piece =>
      piece instanceof Data && NEVER_STORED.test(piece.source) ? piece.source : piece;
    return mapStrings(written, (text) =>
      // A tag can pass a value on under another name.
      text.includes("{%") && NEVER_STORED.test(text) ? text : this.#join(text, this.pieces(text).map(hide)),
    );
  }

  holds(condition: string | boolean): boolean {
    if (typeof condition === "boolean") return condition;
    const value = explained(condition, (template) => template.test(this.#scope));
    if (Array.isArray(value)) return value.length > 0;
    // What a command prints ends in a newline, and Python prints False.
    return !FALSE_VALUES.includes(typeof value === "string" ? value.trim().toLowerCase() : value);
  }

  #join(text: string, pieces: Piece[]): unknown {
    const [first] = pieces;
    return first instanceof Data && Template.of(text).isExpression ? first.value : pieces.join("");
  }
}

function explained<T>(text: string, render: (template: Template) => T): T {
  try {
    return render(Template.of(text));
  } catch (error) {
    throw stepFailure(
      `A template could not be filled in: ${templateFault(error)}.`,
      "See what the steps gave with `rig get`. Give a value that may be absent a `| default: …`.",
      { final: true },
    );
  }
}
