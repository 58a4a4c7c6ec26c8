import { Masker, mapText } from "../../base/masker.js";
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

  seal(text: string): string {
    return this.#masker.text(text, this.#sealOf);
  }

  sealJson(value: unknown): string {
    return this.#masker.json(value, this.#sealOf);
  }

  /** Undoes `seal`. Any other seal stays as it is. */
  open(text: string): string {
    if (!hasItemSeal(text)) return text;
    const forms = new Map(this.#masker.forms.map((form) => [this.#sealOf(form), form]));
    return text.replace(SEAL, (seal) => forms.get(seal) ?? seal);
  }

  openValue(value: unknown): unknown {
    return mapText(value, (text) => this.open(text));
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
