import type { Liquid } from "liquidjs";
import { LongNumber, parseNumber, stringifyJson } from "../../base/json.js";
import { loadLiquid } from "./libraries.cjs";

const WHOLE = /^-?\d+$/;

const ARITHMETIC: Record<string, ((a: bigint, b: bigint) => bigint) | undefined> = {
  plus: (a, b) => a + b,
  minus: (a, b) => a - b,
  times: (a, b) => a * b,
  modulo: (a, b) => ((a % b) + b) % b,
  at_least: (a, b) => (a - b > 0n ? a : b),
  at_most: (a, b) => (a - b < 0n ? a : b),
  abs: undefined,
  ceil: undefined,
  floor: undefined,
  round: undefined,
  divided_by: undefined,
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
      const [a = "", b = ""] = operands.map((operand) => String(operand).trim());
      if (exact && WHOLE.test(a) && WHOLE.test(b) && !(name === "modulo" && Number(b) === 0)) {
        return parseNumber(String(exact(BigInt(a), BigInt(b))));
      }
      const [first, ...others] = operands.map((operand) =>
        operand instanceof LongNumber ? Number(operand.digits) : operand,
      );
      return inDoubles.call(this, first, ...others);
    });
  }
}
