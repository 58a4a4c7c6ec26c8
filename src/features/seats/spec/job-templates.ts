import { isObject } from "../../../base/json.js";
import { isSecretName } from "../../../base/masker.js";
import { didYouMean } from "../../../base/nearest.js";
import { isTemplate, type Reference, Template, templateFault } from "../../../platform/templates/liquid.js";
import { type Place, within } from "./place.js";

/** A variable, or `secrets.NAME`, that a template cannot do without, and where that is written. */
export interface Need {
  name: string;
  line: number;
  column: number;
}

/** An item is stored and shown as it is. */
export function readsSecret({ path: [root, name] }: Reference): boolean {
  return root === "secrets" || (root === "env" && (name === undefined || isSecretName(name)));
}

function referencesAt({ file, at }: Place, text: string): Reference[] {
  try {
    return Template.of(text).references();
  } catch (error) {
    const hint = "Templates are Liquid. Put {% raw %} and {% endraw %} around braces that are meant as text.";
    file.error(at, `This template cannot be read: ${templateFault(error)}.`, hint);
    return [];
  }
}

/** Checks the templates in `value`, which may read only `roots`, and gives what they need. */
export function scanTemplates(place: Place, value: unknown, roots: string[]): Need[] {
  if (Array.isArray(value)) return value.flatMap((item, index) => scanTemplates(within(place, index), item, roots));
  if (isObject(value))
    return Object.entries(value).flatMap(([key, item]) => scanTemplates(within(place, key), item, roots));
  if (typeof value !== "string" || !isTemplate(value)) return [];
  const { file, at } = place;
  return referencesAt(place, value).flatMap((reference): Need[] => {
    const [root = "", name] = reference.path;
    if (readsSecret(reference) && !roots.includes("secrets")) {
      const hint = "Give it to the seat in its `env`, or use `run` with an `agent` step, which seals it.";
      file.error(at, "An item's body is stored and shown, so it cannot hold a secret.", hint);
    } else if (!roots.includes(root)) {
      file.error(at, `This template cannot read "${root}".`, didYouMean(root, roots, `It has ${roots.join(", ")}.`));
    } else if (reference.required && name !== undefined && (root === "env" || root === "secrets")) {
      return [{ name: root === "env" ? name : `secrets.${name}`, ...file.position(at) }];
    }
    return [];
  });
}

export function isOneExpression(text: string): boolean {
  try {
    return Template.of(text).isExpression;
  } catch {
    return false;
  }
}
