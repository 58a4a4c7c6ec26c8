import { isObject } from "../../base/json.js";
import { isSecretName } from "../../base/masker.js";
import type { DataFile } from "../../platform/files/data-file.js";
import type { DataPath } from "../../platform/files/schema.js";
import { isTemplate } from "../../platform/templates/liquid.js";
import type { References } from "../runs/workflow/references.js";
import type { AgentSpec } from "./schema.js";

const RAW = /\{%\s*raw\s*%\}.*?\{%\s*endraw\s*%\}/gs;
const SECRET = /\{\{\s*secrets(\.[\w-]+|\[["'][^"']+["']\])\s*\}\}/g;
const READ = /(?<![\w.])(secrets|env)\b\W*(\w*)/g;
/** Every user of the machine can read these in the list of processes. */
const ON_COMMAND_LINE = ["args", "command", "image", "ports", "volumes"] as const;
const ELSEWHERE = ["env", "url", "headers", "health_check"] as const;

function texts(at: DataPath, value: unknown): Array<[DataPath, string]> {
  if (Array.isArray(value)) return value.flatMap((item, index) => texts([...at, index], item));
  if (isObject(value)) return Object.entries(value).flatMap(([key, item]) => texts([...at, key], item));
  return typeof value === "string" ? [[at, value]] : [];
}

function readsSecret(text: string): boolean {
  const reads = (text.match(/\{[{%][^}]*/g) ?? []).flatMap((tag) => [...tag.matchAll(READ)]);
  return reads.some(([, root, name = ""]) => root === "secrets" || isSecretName(name));
}

/** Reports the templates that an agent may not have, and gives `references` the others. */
export function checkTemplates(
  file: DataFile<unknown>,
  agentAt: DataPath,
  spec: AgentSpec,
  references: References,
  anyAllowed: boolean,
): void {
  for (const key of [...ON_COMMAND_LINE, ...ELSEWHERE]) {
    for (const [at, text] of texts([...agentAt, key], spec[key])) {
      const active = text.replace(RAW, " ");
      if (!anyAllowed && isTemplate(active.replace(SECRET, " "))) {
        const hint = "Set `global.templates: true`, or put {% raw %} and {% endraw %} around braces meant as text.";
        file.error(at, "Only {{ secrets.NAME }} may be used as a template.", hint);
        continue;
      }
      if (ON_COMMAND_LINE.some((each) => each === key) && readsSecret(active)) {
        const hint = 'Pass it as a variable: env: { TOKEN: "{{ secrets.NAME }}" }.';
        file.warn(at, `A secret in \`${key}\` shows in the list of processes.`, hint);
      }
      references.scan(at, text);
    }
  }
}
