import { parse } from "smol-toml";
import { mapValues } from "../../../base/collections.js";
import { loadYaml } from "../../../platform/files/libraries.cjs";
import type { McpServerPlan, SeatPlan } from "../../seats/spec/plan.js";
import { readText } from "../briefing.js";
import { isSettings, mergeSettings, readFragments, type Settings } from "../fragments.js";
import { ALLOWED_TOOLS, RIG_SERVER, rigCommand, SEAT_VARIABLES, type Secrets } from "../mcp.js";
import type { AgentLaunch } from "../runtime.js";

export const PERMISSIONS = {
  default: {},
  auto: { approval_policy: "on-request", approvals_reviewer: "auto_review", sandbox_mode: "workspace-write" },
  yolo: { approval_policy: "never", sandbox_mode: "danger-full-access" },
};

/** Or each message would make Codex throw away the response that it is reading, which is paid for and never counted. */
const DEFAULTS = { features: { instant_interrupt: false } };

const RIG_ENTRY = {
  env_vars: SEAT_VARIABLES,
  // Otherwise a first prompt may find the agent without its tools.
  required: true,
  startup_timeout_sec: 60,
  default_tools_approval_mode: "prompt",
  tools: Object.fromEntries(ALLOWED_TOOLS.map((tool) => [tool, { approval_mode: "approve" }])),
};

/** `value` as TOML on one line, which is how `-c` takes it. TOML libraries write only whole documents. */
export function inlineToml(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value.toWellFormed()).replaceAll("\x7f", "\\u007f");
  if (Array.isArray(value)) return `[${value.map(inlineToml).join(",")}]`;
  if (!isSettings(value)) return value instanceof Date ? value.toISOString() : String(value);
  const pairs = Object.entries(value).map(([key, each]) => `${inlineToml(key)}=${inlineToml(each)}`);
  return `{${pairs.join(",")}}`;
}

export function configFlags(config: Settings, wanted = (_key: string): boolean => true): string[] {
  return Object.entries(config).flatMap(([key, value]) => (wanted(key) ? ["-c", `${key}=${inlineToml(value)}`] : []));
}

export function fragmentsOf(seat: SeatPlan): Settings[] {
  return readFragments(seat, "codex_config_fragment", parse);
}

function serverOf(plan: McpServerPlan): Settings {
  return "url" in plan ? { url: plan.url, http_headers: plan.headers } : plan;
}

/** Config goes on a command line, so a server's variables and headers go by way of the environment. */
function withoutSecrets(entry: unknown, secrets: Secrets): unknown {
  if (!isSettings(entry)) return entry;
  const { env, http_headers: headers, ...server } = entry;
  const kept = (values: unknown): Record<string, string> =>
    isSettings(values) ? mapValues(values, (value) => secrets.keep(String(value))) : {};
  if (isSettings(headers)) return mergeSettings([server, { env_http_headers: kept(headers) }], true);
  if (!isSettings(env) || Object.keys(env).length === 0) return server;
  if (typeof server.command !== "string") return entry;
  // Codex passes a variable on only under its own name, so a shell renames them.
  const variables = kept(env);
  const pairs = Object.values(variables).map((variable, index) => `"\${${index + 1}}=$${variable}"`);
  const script = `export ${pairs.join(" ")}; shift ${pairs.length}; exec "$@"`;
  const args = ["-c", script, "sh", ...Object.keys(variables), server.command];
  return mergeSettings([{ args, env_vars: Object.values(variables) }, server, { command: "/bin/sh" }], true);
}

/** The same for a model provider's token and headers. */
function providerWithoutSecrets(entry: unknown, secrets: Secrets): unknown {
  if (!isSettings(entry)) return entry;
  const { experimental_bearer_token: token, ...provider } = entry;
  const key = typeof token === "string" && !provider.env_key && { env_key: secrets.keep(token) };
  return withoutSecrets({ ...provider, ...key }, secrets);
}

/** A subagent's Markdown, as one of Codex's agent roles. */
function rolesOf({ seat, write }: AgentLaunch): Settings {
  const roles = seat.subagents.map(({ id, path }) => {
    const [, header = "", body = ""] = /^(?:---\r?\n(.*?)\r?\n---)?(.*)$/s.exec(readText(path)) ?? [];
    const description = loadYaml().parseDocument(header).get("description");
    const file = write(`agents/${id}.toml`, `developer_instructions = ${inlineToml(body.trim())}\n`);
    return [id, { description: typeof description === "string" ? description : id, config_file: file }];
  });
  return roles.length > 0 ? { agents: Object.fromEntries(roles) } : {};
}

/** What a launch adds to the user's own config.toml. */
export function configOf(launch: AgentLaunch, secrets: Secrets): Settings {
  const { home, folder, rig, seat } = launch;
  const own = { model: seat.model, model_reasoning_effort: seat.effort, ...PERMISSIONS[seat.permissionPolicy] };
  const { mcp_servers: inFragments, ...config } = mergeSettings(
    [DEFAULTS, ...fragmentsOf(seat), rolesOf(launch), own],
    false,
  );
  const servers = { ...(isSettings(inFragments) && inFragments), ...mapValues(rig.mcpServers, serverOf) };
  const declared = mapValues(servers, (server) => withoutSecrets(server, secrets));
  if (isSettings(config.model_providers)) {
    config.model_providers = mapValues(config.model_providers, (each) => providerWithoutSecrets(each, secrets));
  }
  return { ...config, mcp_servers: { ...declared, [RIG_SERVER]: { ...rigCommand(home, folder), ...RIG_ENTRY } } };
}
