import { isObject, stringifyJson } from "../../../base/json.js";

const indent = (text: string): string => text.replaceAll("\n", "\n  ");

function isNested(value: unknown): boolean {
  return (isObject(value) || Array.isArray(value)) && Object.keys(value).length > 0;
}

/** Data for people to read, in the manner of YAML, so that text of several lines is shown as those lines. */
export function outline(value: unknown): string {
  if (typeof value === "string" && value.trimEnd().includes("\n")) return indent(`|\n${value.trimEnd()}`);
  if (Array.isArray(value) && isNested(value)) return value.map((each) => `- ${indent(outline(each))}`).join("\n");
  if (!isObject(value) || !isNested(value)) return stringifyJson(value ?? null);
  const entry = ([key, each]: [string, unknown]): string => {
    const name = /^[\w.-]+$/.test(key) ? key : JSON.stringify(key);
    return isNested(each) ? indent(`${name}:\n${outline(each)}`) : `${name}: ${outline(each)}`;
  };
  return Object.entries(value).map(entry).join("\n");
}
