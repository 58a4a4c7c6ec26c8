import { realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { RigError } from "../../../api/errors.js";
import { attachmentsFolder } from "../../../api/home.js";
import { mapValues } from "../../../base/collections.js";
import { shellWords } from "../../../base/shell.js";
import { stableCommand } from "../../../platform/process/home-commands.js";
import type { SeatPlan } from "../../seats/spec/plan.js";
import { flag } from "../flag.js";
import { isSettings, mergeSettings, readFragments, type Settings } from "../fragments.js";
import { ALLOWED_TOOLS, RIG_SERVER, reference, rigEntry, Secrets } from "../mcp.js";
import { type AgentLaunch, agentRuntime } from "../runtime.js";
import { copyResources } from "../skills.js";
import { ClaudeControl } from "./control.js";
import { claudeConfigFolder } from "./conversations.js";
import { whyDropped } from "./inbound.js";

/** After a day the dialog is still there, and takes keys. */
const PROMPT_WAIT_SECONDS = 86_400;
/** A title is a model call that no transcript has, so after a crash or a move it would be paid for and never counted. */
const NO_TITLES = "CLAUDE_CODE_DISABLE_TERMINAL_TITLE";
const PERMISSION_FLAGS = { default: [], auto: ["--permission-mode", "auto"], yolo: ["--dangerously-skip-permissions"] };

function fragmentsOf(seat: SeatPlan): { settings: Settings[]; servers: Settings[] } {
  const hooks = readFragments(seat, "claude_activity_hooks", JSON.parse).map(({ hooks }) => ({ hooks }));
  const servers = readFragments(seat, "claude_mcp_fragment", JSON.parse);
  return {
    settings: [...readFragments(seat, "claude_settings_fragment", JSON.parse), ...hooks],
    servers: servers.map((fragment) => (isSettings(fragment.mcpServers) ? fragment.mcpServers : fragment)),
  };
}

/** A rule is a gitignore pattern, in which `//` begins an absolute path. It must match with links resolved too. */
function readRules(home: string): string[] {
  const folders = new Set([home, realpathSync(home)].map(attachmentsFolder));
  return [...folders].map((folder) => `Read(/${folder.replace(/[\\*?[\]]/g, "\\$&")}/**)`);
}

function ownSettings({ home, folder, seat }: AgentLaunch): Settings {
  const hook = (program: string, options: Settings = { async: true }): Settings[] => [
    { hooks: [{ type: "command", command: shellWords([...stableCommand(home, program), folder]), ...options }] },
  ];
  // Claude Code holds each part of a compound command to these rules.
  const commands = (seat.allow ?? []).flatMap((command) => [`Bash(${command})`, `Bash(${command} *)`]);
  return {
    hooks: {
      SessionStart: hook("claude-hook"),
      UserPromptSubmit: hook("claude-hook"),
      PermissionRequest: hook("claude-prompt", { timeout: PROMPT_WAIT_SECONDS }),
      Stop: hook("claude-reply"),
    },
    permissions: {
      allow: [...ALLOWED_TOOLS.map((tool) => `mcp__${RIG_SERVER}__${tool}`), ...commands, ...readRules(home)],
    },
    // Without this, an agent whose prompts are off asks a person about each message.
    crossSessionInbound: "accept",
  };
}

function ownServers({ home, rig, folder }: AgentLaunch, secrets: Secrets): Settings {
  const declared = mapValues(rig.mcpServers, (server) =>
    "url" in server
      ? { type: "http", url: reference(secrets.keep(server.url)), headers: secrets.references(server.headers) }
      : { ...server, env: secrets.references(server.env) },
  );
  return { ...declared, [RIG_SERVER]: { ...rigEntry(home, folder), alwaysLoad: true } };
}

/** A plugin is the only way to give skills and subagents to one launch. */
function pluginOf({ seat, write }: AgentLaunch): string[] {
  if (seat.skills.length + seat.subagents.length === 0) return [];
  const plugin = dirname(dirname(write("plugin/.claude-plugin/plugin.json", JSON.stringify({ name: "rig" }))));
  copyResources(seat.skills, join(plugin, "skills"));
  copyResources(seat.subagents, join(plugin, "agents"), ".md");
  return [plugin];
}

export const claudeCode = agentRuntime({
  name: "claude-code",
  Control: ClaudeControl,
  typesUsersWords: true,

  check({ seat, env }) {
    fragmentsOf(seat);
    if (seat.permissionPolicy === "yolo" && process.getuid?.() === 0 && env.IS_SANDBOX !== "1") {
      const message = `${seat.name} has builtin:yolo, which Claude Code refuses as root.`;
      throw new RigError("invalid_argument", message, "Run rigmesh as another user, or use builtin:auto.");
    }
  },

  async launch(launch) {
    const { program, seat, env, resume, write } = launch;
    const secrets = new Secrets();
    const fragments = fragmentsOf(seat);
    const settings = mergeSettings([...fragments.settings, ownSettings(launch)], true);
    const mcpServers = Object.assign({}, ...fragments.servers, ownServers(launch, secrets));
    // Otherwise a resumed conversation keeps the role and the peers that it began with.
    const rebrief = resume && (await launch.help()).includes("--system-prompt-snapshot");
    const argv = [
      program,
      ...["--mcp-config", write("mcp.json", JSON.stringify({ mcpServers }))],
      ...["--settings", write("settings.json", JSON.stringify(settings))],
      ...["--append-system-prompt-file", write("briefing.md", launch.briefing)],
      ...[...pluginOf(launch), ...seat.plugins.map(({ path }) => path)].flatMap((path) => ["--plugin-dir", path]),
      ...flag("--model", seat.model),
      ...flag("--effort", seat.effort),
      ...PERMISSION_FLAGS[seat.permissionPolicy],
      ...flag("--resume", resume?.id),
      ...flag("--system-prompt-snapshot", rebrief ? "off" : undefined),
      ...(seat.args ?? []),
    ];
    const warning = launch.typed ? undefined : await whyDropped("", seat.cwd, claudeConfigFolder(env));
    return { argv, env: { [NO_TITLES]: env[NO_TITLES] ?? "1", ...secrets.env }, reports: false, warning };
  },

  // The status file lies in `sessions` in its config folder.
  whyDropped: (text, { launch, statusFile = "/" }) =>
    whyDropped(text, launch?.cwd ?? "/", dirname(dirname(statusFile))),
});
