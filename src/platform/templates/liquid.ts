import type { Context, Emitter, Liquid, Template as Node, Output, Parser, TopLevelToken, Variable } from "liquidjs";
import { messageOf } from "../../api/errors.js";
import { LIMITS } from "../../api/limits.js";
import { BoundedCache } from "../../base/bounded-cache.js";
import { loadLiquid } from "./libraries.cjs";
import { keepLongNumbers } from "./long-numbers.js";
import { Data, type Piece } from "./pieces.js";

/** The other tags read files, or write values that would pass for the author's own text. */
const TAGS = ["if", "unless", "case", "for", "break", "continue", "assign", "capture", "comment", "#", "raw"];

const COMPUTES = /\b(for|capture)\b|\.\.|\|(?!\s*(default|json)\b)/;

export interface Reference {
  /** Undefined where the key is itself a variable. */
  path: Array<string | undefined>;
  /** Rendering fails if it is not set: it is under no condition, and has no default. */
  required: boolean;
}

let instance: { liquid: Liquid; parser: Parser } | undefined;

function createLiquid(): { liquid: Liquid; parser: Parser } {
  const { Liquid, Output, Parser, toValue } = loadLiquid();
  const liquid = new Liquid({
    strictVariables: true,
    strictFilters: true,
    lenientIf: true,
    ownPropertyOnly: true,
    memoryLimit: 8 * LIMITS.outputBytes,
  });
  for (const tag of Object.keys(liquid.tags)) if (!TAGS.includes(tag)) delete liquid.tags[tag];
  keepLongNumbers(liquid);

  /** Hands its value to the emitter whole and marked, instead of as text. */
  class DataOutput extends Output {
    override *render(context: Context, emitter: Emitter): IterableIterator<unknown> {
      const value: unknown = toValue(yield this.value.value(context, false));
      emitter.write(new Data(value ?? null, this.token.getText(), this.value.filters.at(-1)?.name));
    }
  }
  class DataParser extends Parser {
    override parseToken(token: TopLevelToken, rest: TopLevelToken[]): ReturnType<Parser["parseToken"]> {
      const node = super.parseToken(token, rest);
      return node instanceof Output ? new DataOutput(node.token, liquid) : node;
    }
  }
  return { liquid, parser: new DataParser(liquid) };
}

export function engine(): { liquid: Liquid; parser: Parser } {
  instance ??= createLiquid();
  return instance;
}

export function isTemplate(text: string): boolean {
  return /\{[{%]/.test(text);
}

/** Liquid's message, without its place inside the template. */
export function templateFault(thrown: unknown): string {
  return messageOf(thrown).replace(/, line:\d+, col:\d+$/, "");
}

const parsed = new BoundedCache<string, Template>(1000);

export class Template {
  /** Set if the whole text is this one expression. */
  readonly #whole: Output | undefined;
  readonly #nodes: Node[];
  /** Any other template only looks values up, in a time that their size bounds, and needs no deadline. */
  readonly computes: boolean;
  #references: Reference[] | undefined;

  /** Throws if the text is not a valid template. */
  static of(text: string): Template {
    return parsed.get(text) ?? parsed.set(text, new Template(text));
  }

  private constructor(text: string) {
    // A block scalar ends in a newline that its author does not think of as text.
    const lone = /^\{\{(?:(?!\}\})[\s\S])*\}\}\n$/.test(text);
    this.#nodes = engine().parser.parse(lone ? text.trimEnd() : text);
    const { Output, Tag } = loadLiquid();
    this.computes = this.#nodes.some((node) =>
      node instanceof Output ? COMPUTES.test(node.token.getText()) : node instanceof Tag && COMPUTES.test(text),
    );
    const [first, second] = this.#nodes;
    this.#whole = !second && first instanceof Output ? first : undefined;
  }

  get isExpression(): boolean {
    return this.#whole !== undefined;
  }

  render(scope: object): Piece[] {
    const pieces: Piece[] = [];
    const emitter: Emitter = { buffer: "", write: (piece: Piece) => pieces.push(piece) };
    loadLiquid().toValueSync(engine().liquid.renderer.renderTemplates(this.#nodes, contextOf(scope), emitter));
    return pieces;
  }

  /** The value of a lone expression in which, as in `{% if %}`, what is not set is null. */
  test(scope: object): unknown {
    const { toValue, toValueSync } = loadLiquid();
    return toValue(toValueSync(this.#whole?.value.value(contextOf(scope), true)));
  }

  /** What it reads from outside itself. */
  references(): Reference[] {
    const { analyzeSync, Output, Variable } = loadLiquid();
    const globals = (nodes: Node[]): Variable[] => Object.values(analyzeSync(nodes).globals).flat();
    const place = ({ location }: Variable): string => `${location.row}:${location.col}`;
    if (!this.#references) {
      const plain = this.#nodes.filter((node) => node instanceof Output && node.value.filters[0]?.name !== "default");
      const required = plain.length < this.#nodes.length ? new Set(globals(plain).map(place)) : undefined;
      this.#references = globals(this.#nodes).map((variable) => ({
        path: variable.segments.map((segment) => (segment instanceof Variable ? undefined : String(segment))),
        required: required?.has(place(variable)) ?? true,
      }));
    }
    return this.#references;
  }
}

function contextOf(scope: object): Context {
  const { liquid } = engine();
  return new (loadLiquid().Context)(scope, liquid.options, { sync: true }, { liquid });
}
