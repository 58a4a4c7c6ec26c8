import { stepFailure } from "../../api/runs.js";
import { ensure, mapValues } from "../../base/collections.js";
import { field, isObject, type JsonObject } from "../../base/json.js";
import { NotReady } from "../../base/not-ready.js";
import { runBounded } from "../user-code/bounded.js";
import type { Job } from "../user-code/deadline.js";
import { engine, isTemplate, Template, templateFault } from "./liquid.js";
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
  if (typeof value === "string") return change(value);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change));
  return isObject(value) ? mapValues(value, (item) => mapStrings(item, change)) : value;
}

/** One template, with all that it may read. With `condition` it is one of `when`, and gives a single value. */
interface Order {
  text: string;
  condition: boolean;
  scope: Scope;
  config: JsonObject;
}

type Rendered = Array<string | Pick<Data, "value" | "source" | "filter">>;

export const TEMPLATE_JOB: Job<Order, Rendered> = {
  name: "template",
  load: engine,
  run({ text, condition, scope, config }) {
    const renderer = new Renderer(scope, config, true);
    return condition ? [new Data(renderer.holds(text), text, undefined)] : renderer.pieces(text).map(plainPiece);
  },
};

/** Liquid also writes its own kinds of value, which would not survive as JSON. */
function plainPiece(piece: Piece): Piece {
  return piece instanceof Data ? piece : String(piece);
}

/**
 * Renders the templates of one step, each once. What comes out is data, and is never read as a template again. A
 * template that computes runs under a deadline, so any method may throw `NotReady`.
 */
export class Renderer {
  readonly #scope: Scope & { config: JsonObject };
  readonly #rendered = new Map<string, Piece[]>();

  constructor(
    private readonly scope: Scope,
    private readonly config: JsonObject,
    /** The caller has set a deadline. */
    private readonly bounded = false,
  ) {
    this.#scope = { ...scope, config: {} };
    for (const [key, written] of Object.entries(config)) {
      Object.defineProperty(this.#scope.config, key, { enumerable: true, get: () => this.value(written) });
    }
  }

  pieces(text: string): Piece[] {
    if (!isTemplate(text)) return [text];
    return ensure(
      this.#rendered,
      text,
      () => this.#underDeadline(text, false) ?? explained(text, (template) => template.render(this.#scope)),
    );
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
    const [answer] = this.#underDeadline(condition, true) ?? [];
    if (answer instanceof Data) return answer.value === true;
    const value = explained(condition, (template) => template.test(this.#scope));
    if (Array.isArray(value)) return value.length > 0;
    // What a command prints ends in a newline, and Python prints False.
    return !FALSE_VALUES.includes(typeof value === "string" ? value.trim().toLowerCase() : value);
  }

  #underDeadline(text: string, condition: boolean): Piece[] | undefined {
    if (this.bounded || !explained(text, (template) => template.computes)) return undefined;
    const rendered = runBounded(TEMPLATE_JOB, text, { text, condition, scope: this.scope, config: this.config });
    return rendered.map((piece) =>
      typeof piece === "string" ? piece : new Data(piece.value, piece.source, piece.filter),
    );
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
    // A template can read another through `config`, and Liquid wraps what that throws.
    const cause = field(error, "originalError");
    if (cause instanceof NotReady) throw cause;
    throw stepFailure(
      `A template could not be filled in: ${templateFault(error)}.`,
      "See what the steps gave with `rig get`. Give a value that may be absent a `| default: …`.",
      { final: true },
    );
  }
}
