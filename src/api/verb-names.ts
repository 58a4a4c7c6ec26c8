// What each surface calls a verb and its fields.
import { type Field, isOmitted, type ToolArgument, takesJson } from "./fields.js";
import type { Declared, Verb } from "./verb.js";

function separate(name: string, separator: string): string {
  return name.replace(/[A-Z]/g, (letter) => separator + letter.toLowerCase());
}

export function toolName({ path, verb: { tool } }: Declared): string | undefined {
  return isOmitted(tool) ? undefined : `rig_${tool.name ?? separate(path.join("_"), "_")}`;
}

export function toolArgument(name: string, { tool, help }: Field): (ToolArgument & { name: string }) | undefined {
  if (isOmitted(tool)) return undefined;
  return { name: separate(name, "_"), help, ...(typeof tool === "string" ? { help: tool } : tool) };
}

/** The words after `rig`. */
export function commandWords({ path, verb: { command } }: Declared): string[] | undefined {
  return isOmitted(command) ? undefined : (command.words ?? separate(path.join(" "), "-")).split(" ");
}

/** As commander writes it: `--note <text>`, `<id>` or `[id]`. */
export function commandSyntax({ args }: Verb, name: string, field: Field): string | undefined {
  if (field.cli !== undefined) return isOmitted(field.cli) ? undefined : field.cli;
  const word = separate(name, "-");
  if (args?.includes(name)) return field.required ? `<${word}>` : `[${word}]`;
  if (field.type === "boolean") return `--${word}`;
  const kinds: Record<string, string> = { integer: "n", number: "seconds", array: word };
  return `--${word} <${takesJson(field) ? "json" : field.choices ? word : (kinds[field.type] ?? "text")}>`;
}
