import type { Liquid } from "liquidjs";
import { LongNumber, parseNumber, stringifyJson } from "../../base/json.js";
import { loadLiquid } from "./libraries.cjs";

const WHOLE = /^-?\d+$/;

const modulo = (a: bigint, b: bigint): bigint => ((a % b) + b) % b;

function wholeNumber(operand: unknown): bigint | undefined {
  const text = String(operand).trim();
  return WHOLE.test(text) ? BigInt(text) : undefined;
}

/** For whole numbers. An operand that is not given is 0. Undefined leaves the answer to Liquid. */
const ARITHMETIC: Record<string, (a: bigint, b: bigint, roundDown: boolean) => bigint | undefined> = {
  plus: (a, b) => a + b,
  minus: (a, b) => a - b,
  times: (a, b) => a * b,
  modulo: (a, b) => (b === 0n ? undefined : modulo(a, b)),
  at_least: (a, b) => (a - b > 0n ? a : b),
  at_most: (a, b) => (a - b < 0n ? a : b),
  abs: (a) => (a < 0n ? -a : a),
  ceil: (a) => a,
  floor: (a) => a,
  round: (a, places) => (places < 0n ? undefined : a),
  divided_by: (a, b, roundDown) => (b !== 0n && (roundDown || a % b === 0n) ? (a - modulo(a, b)) / b : undefined),
};

/** Liquid knows only doubles. This makes its literals, `json` and whole-number arithmetic keep every digit. */
export function keepLongNumbers(liquid: Liquid): void {
  const { prototype: tokenizer } = loadLiquid().Tokenizer;
  const { readNumber } = tokenizer;
  tokenizer.readNumber = function () {
    const token = readNumber.call(this);
    if (token && WHOLE.test(token.getText())) Reflect.set(token, "content", parseNumber(token.getText()));
    return token;
  };

  for (const name of ["json", "jsonify", "inspect"]) {
    liquid.registerFilter(name, (value: unknown, indent?: number) => stringifyJson(value, indent));
  }
  for (const [name, exact] of Object.entries(ARITHMETIC)) {
    const inDoubles = liquid.filters[name];
    if (typeof inDoubles !== "function") continue;
    liquid.registerFilter(name, function (value: unknown, ...rest: unknown[]) {
      const operands = [value, ...rest];
      const [a, b] = [wholeNumber(value), rest.length > 0 ? wholeNumber(rest[0]) : 0n];
      const answer = a === undefined || b === undefined ? undefined : exact(a, b, Boolean(rest[1]));
      if (answer !== undefined) return parseNumber(String(answer));
      const [first, ...others] = operands.map((operand) =>
        operand instanceof LongNumber ? Number(operand.digits) : operand,
      );
      return inDoubles.call(this, first, ...others);
    });
  }

  const { map, sum } = liquid.filters;
  if (typeof map !== "function" || typeof sum !== "function") return;
  liquid.registerFilter("sum", function* (value: unknown, property?: unknown): Generator<unknown, unknown, unknown> {
    const terms = property ? yield map.call(this, value, property) : value;
    if (!Array.isArray(terms)) return yield sum.call(this, terms);
    let total = 0n;
    for (const term of terms) {
      const whole = wholeNumber(term ?? 0);
      if (whole === undefined) return yield sum.call(this, terms);
      total += whole;
    }
    return parseNumber(String(total));
  });
}
