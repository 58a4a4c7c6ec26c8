import { LongNumber, parseJson, stringifyJson } from "./json.js";

export const MASK = "***";
/** A shorter one would blot out ordinary words and numbers. */
const SHORTEST_MASKED = 8;
const SECRET_NAME = /(KEY|TOKEN|SECRET|PASSWORD|PASSWD|WEBHOOK)S?(?![A-Z])/i;
const URL_PASSWORD = /:\/\/[^\s/:@"]{0,256}:((?:(?!\{\{|\}\})[^\s/"]){1,1024})@/g;

export function isSecretName(variable: string): boolean {
  return SECRET_NAME.test(variable);
}

/** The secrets in an environment: the values under a secret's name, and the passwords of URLs. */
export function secretsIn(env: Record<string, string | undefined>): string[] {
  return Object.entries(env).flatMap(([name, value = ""]) => [
    ...(isSecretName(name) ? [value] : []),
    ...urlPasswords(value),
  ]);
}

/** The passwords of the URLs in `text`, as written and as the server sees them. */
export function urlPasswords(text: string): string[] {
  return [...text.matchAll(URL_PASSWORD)].flatMap(([, password = ""]) => [password, percentDecode(password)]);
}

/** The secrets among variables or headers. Both `Bearer abc` and `abc`, as a server may repeat either. */
export function credentials(values: Record<string, string>): string[] {
  return Object.entries(values).flatMap(([name, value]) =>
    namesCredential(name) ? [value, value.replace(/^(Bearer|Basic|Token) +/i, "")] : urlPasswords(value),
  );
}

function namesCredential(name: string): boolean {
  return /authorization$|^cookie$/i.test(name) || (isSecretName(name) && !/^idempotency-key$/i.test(name));
}

export function percentDecode(text: string): string {
  return new URLSearchParams(`=${text.replace(/[+&]/g, encodeURIComponent)}`).get("") ?? text;
}

function inJson(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

/** As in a Basic authorization header: the letters that depend on the secret alone, wherever in a group it starts. */
function inBase64(secret: string): string[] {
  return [0, 1, 2].map((before) => {
    const bytes = Buffer.from(" ".repeat(before) + secret);
    return bytes.toString("base64").slice(Math.ceil((before * 4) / 3), Math.floor((bytes.length * 4) / 3));
  });
}

/** A request is described without its query, and the path of a webhook is as secret as the whole. */
function withoutQuery(secret: string): string[] {
  const url = /^\s*https?:/i.test(secret) && URL.canParse(secret) ? new URL(secret) : undefined;
  return url && url.pathname !== "/" ? [url.origin + url.pathname] : [];
}

/** Applies `change` to every string and number in a JSON value, and `changeKey` to every key. */
export function mapScalars(
  value: unknown,
  change: (scalar: string | number | LongNumber) => unknown,
  changeKey: (key: string) => string,
): unknown {
  if (typeof value === "string" || typeof value === "number" || value instanceof LongNumber) return change(value);
  const map = (item: unknown): unknown => mapScalars(item, change, changeKey);
  if (Array.isArray(value)) return value.map(map);
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [changeKey(key), map(item)]));
}

/** Applies `change` to every string in a JSON value, keys included. A number that it changes becomes text. */
export function mapText(value: unknown, change: (text: string) => string): unknown {
  const changeScalar = (scalar: unknown): unknown => {
    const changed = change(String(scalar));
    return changed === String(scalar) ? scalar : changed;
  };
  return mapScalars(value, changeScalar, change);
}

/** Finds secrets in text, also in the forms that they take in JSON, a URL, base64 and, line by line, in a log. */
export class Masker {
  /** Longest first, so that a secret inside another leaves nothing of the other. */
  readonly forms: string[];
  readonly #formsInJson: string[];

  constructor(readonly secrets: string[]) {
    const forms = secrets
      .filter((secret) => secret.length >= SHORTEST_MASKED)
      .flatMap((secret) => [
        secret,
        inJson(secret),
        encodeURIComponent(secret.toWellFormed()),
        secret.toWellFormed().split("/").map(encodeURIComponent).join("/"),
        ...inBase64(secret),
        ...withoutQuery(secret),
        ...secret.split("\n").map((line) => line.trim()),
      ]);
    this.forms = [...new Set(forms)].filter((form) => form.length >= SHORTEST_MASKED);
    this.forms.sort((a, b) => b.length - a.length);
    this.#formsInJson = this.forms.map(inJson);
  }

  text(text: string, replacement: (form: string) => string = () => MASK): string {
    return this.forms.reduce((masked, form) => masked.replaceAll(form, replacement), text);
  }

  /** `value` as JSON text with no secret in it. Pass its `json` if that is at hand. */
  json(value: unknown, replacement?: (form: string) => string, json = stringifyJson(value ?? null)): string {
    if (!this.#formsInJson.some((form) => json.includes(form))) return json;
    return stringifyJson(mapText(value, (text) => this.text(text, replacement)));
  }

  /** Those of its secrets that this JSON text holds, in any form. */
  secretsInJson(json: string): string[] {
    const holdsAny = (masker: Masker): boolean => masker.#formsInJson.some((form) => json.includes(form));
    return holdsAny(this) ? this.secrets.filter((secret) => holdsAny(new Masker([secret]))) : [];
  }

  value<T>(value: T): T {
    return parseJson(this.json(value));
  }
}
