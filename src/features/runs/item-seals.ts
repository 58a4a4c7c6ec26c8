import { JSON_NUMBER, parseNumber, stringifyJson } from "../../base/json.js";
import { Masker, mapScalars } from "../../base/masker.js";
import { sign } from "../../base/secrets.js";

const SEAL = /\[secret [0-9a-f]{16}\]/g;

export function hasItemSeal(text: string): boolean {
  return text.search(SEAL) >= 0;
}

/**
 * Stands in for a run's secrets in a queue item, which is stored, shown and sent to other hosts. A seal is keyed, so
 * nobody can test a guess against one, nor make one up to have a secret filled in.
 */
export class ItemSeals {
  readonly #masker: Masker;

  constructor(
    readonly key: string,
    readonly secrets: string[],
  ) {
    this.#masker = new Masker(secrets);
  }

  readonly #sealOf = (form: string): string => `[secret ${sign(this.key, [form]).slice(0, 16)}]`;

  /** Starts the text that stands for a number with a secret among its digits. */
  get #numberMark(): string {
    return `[number ${sign(this.key, ["number"]).slice(0, 8)}]`;
  }

  seal(text: string): string {
    return this.#masker.text(text, this.#sealOf);
  }

  sealJson(value: unknown): string {
    const sealScalar = (scalar: unknown): unknown => {
      const sealed = this.seal(String(scalar));
      if (sealed === String(scalar)) return scalar;
      return typeof scalar === "string" ? sealed : this.#numberMark + sealed;
    };
    return stringifyJson(mapScalars(value, sealScalar, (key) => this.seal(key)));
  }

  /** Undoes `seal`. Any other seal stays as it is. */
  open(text: string): string {
    if (!hasItemSeal(text)) return text;
    const forms = new Map(this.#masker.forms.map((form) => [this.#sealOf(form), form]));
    return text.replace(SEAL, (seal) => forms.get(seal) ?? seal);
  }

  /** Undoes `sealJson`. */
  openValue(value: unknown): unknown {
    const mark = this.#numberMark;
    const openScalar = (scalar: unknown): unknown => {
      if (typeof scalar !== "string") return scalar;
      const text = this.open(scalar);
      const digits = text.startsWith(mark) ? text.slice(mark.length) : "";
      return JSON_NUMBER.test(digits) ? parseNumber(digits) : text;
    };
    return mapScalars(value, openScalar, (key) => this.open(key));
  }

  /** Without the secrets that `text` spells out. */
  except(text: string): ItemSeals {
    return new ItemSeals(
      this.key,
      this.secrets.filter((secret) => !text.includes(secret)),
    );
  }

  /** Only the secrets that are sealed in `text`, or are among `more`. */
  within(text: string, more: string[]): ItemSeals {
    const isIn = (secret: string): boolean =>
      more.includes(secret) || new Masker([secret]).forms.some((form) => text.includes(this.#sealOf(form)));
    return new ItemSeals(this.key, this.secrets.filter(isIn));
  }
}
