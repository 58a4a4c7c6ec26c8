import { BoundedCache } from "../../base/bounded-cache.js";
import { credentials, isSecretName } from "../../base/masker.js";
import { DataFile } from "../../platform/files/data-file.js";
import { list, mapOf, record, text } from "../../platform/files/schema.js";
import { isTemplate } from "../../platform/templates/liquid.js";

const TEXTS = mapOf("", text(""));
const HOLDER = { ...record("", { env: TEXTS, headers: TEXTS }), additionalProperties: true };
const WRITTEN = record("", {
  agents: list("", HOLDER),
  steps: list("", { ...record("", { config: HOLDER }), additionalProperties: true }),
  mcp_servers: mapOf("", HOLDER),
});

const found = new BoundedCache<string, string[]>(8);

/** The secrets that a workflow or pipeline file spells out, as the value of a variable or a header. */
export function inlineSecrets(source = ""): string[] {
  const possible = isSecretName(source) || /authorization|cookie/i.test(source);
  if (!possible || !/\b(env|headers)["']?\s*:/.test(source)) return [];
  const read = (): string[] => {
    const { data } = new DataFile("", WRITTEN, { source: { text: source } });
    const { agents = [], steps = [], mcp_servers: servers = {} } = data ?? {};
    return [...agents, ...steps.map(({ config }) => config), ...Object.values(servers)]
      .flatMap((holder) => [holder?.env, holder?.headers].flatMap((values) => Object.entries(values ?? {})))
      .flatMap(([name, value]) => (isTemplate(value) ? [] : credentials({ [name]: value })));
  };
  return found.get(source) ?? found.set(source, read());
}
