import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "smol-toml";

/** A dummy key, and every switch that keeps an agent from calling its maker. */
export const QUIET = {
  ANTHROPIC_AUTH_TOKEN: "dummy",
  DISABLE_TELEMETRY: "1",
  DISABLE_ERROR_REPORTING: "1",
  DISABLE_AUTOUPDATER: "1",
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  PI_OFFLINE: "1",
  PI_TELEMETRY: "0",
  PI_SKIP_VERSION_CHECK: "1",
};

/**
 * What differs between the CLIs. `install` sets one up in a host's scratch HOME as its user would have, pointed at the
 * mock model and trusting the folder `trusted`. `risky` is a tool call that needs a person's approval. `failFast` cuts its own
 * retries short and turns its own compaction off, so that the node has to act.
 */
export const CLIS = {
  "claude-code": {
    install(host, url, trusted) {
      host.env.ANTHROPIC_BASE_URL = url;
      const projects = { [trusted]: { hasTrustDialogAccepted: true } };
      host.write(
        ".claude.json",
        JSON.stringify({ hasCompletedOnboarding: true, hasSeenAutoDefaultNudge: true, projects }),
      );
      host.write(".claude/settings.json", JSON.stringify({ permissions: { defaultMode: "default" } }));
    },
    failFast(host) {
      // Only a subscription has limits with resets.
      const login = { ANTHROPIC_AUTH_TOKEN: "", CLAUDE_CODE_OAUTH_TOKEN: "dummy" };
      Object.assign(host.env, login, { CLAUDE_CODE_MAX_RETRIES: "0", DISABLE_AUTO_COMPACT: "1" });
    },
    settings: (host) => readFileSync(join(host.folder, ".claude/settings.json"), "utf8"),
    model: "claude-sonnet-4-6",
    effortOf: (body) => body.output_config?.effort,
    shell: (command) => ({ tool: "Bash", input: { command } }),
    read: (file_path) => ({ tool: "Read", input: { file_path } }),
    risky: (command) => ({ tool: "Bash", input: { command } }),
    clear: "/clear",
    trust: ["Down", "Enter"],
  },

  codex: {
    install(host, url, trusted) {
      host.write(
        ".codex/config.toml",
        `model_provider = "mock"
model = "usual"
developer_instructions = "the user's own words"
check_for_update_on_startup = false
analytics.enabled = false
tui.screen_reader_detection_done = true
model_providers.mock = { name = "mock", base_url = "${url}/v1", wire_api = "responses" }
[projects."${trusted}"]
trust_level = "trusted"
`,
      );
    },
    failFast(host) {
      const config = readFileSync(join(host.folder, ".codex/config.toml"), "utf8");
      host.write(
        ".codex/config.toml",
        config.replace("wire_api", "request_max_retries = 0, stream_max_retries = 0, $&"),
      );
    },
    // Codex itself counts the tips that it has shown under `tui`.
    settings: (host) => ({ ...parse(readFileSync(join(host.folder, ".codex/config.toml"), "utf8")), tui: undefined }),
    model: "chosen",
    effortOf: (body) => body.reasoning?.effort,
    shell: (cmd) => ({ tool: "exec_command", input: { cmd } }),
    risky: (cmd) => ({
      tool: "exec_command",
      input: { cmd, sandbox_permissions: "require_escalated", justification: "May I?" },
    }),
    clear: "/clear",
    trust: ["Enter"],
  },

  pi: {
    install(host, url) {
      const models = ["usual", "chosen"].map((id) => ({ id, reasoning: true }));
      const mock = { baseUrl: url, api: "anthropic-messages", apiKey: "dummy", models };
      host.write(".pi/agent/models.json", JSON.stringify({ providers: { mock } }));
      host.write(".pi/agent/settings.json", JSON.stringify({ defaultProvider: "mock", defaultModel: "usual" }));
      // Pi has no permission dialog of its own.
      host.write(
        ".pi/agent/extensions/gate.js",
        `export default (pi) => pi.on("tool_call", async ({ input }, { ui }) =>
          input.command?.startsWith("touch") && !(await ui.confirm("Run this?", input.command)) ? { block: true } : undefined);`,
      );
    },
    failFast(host) {
      const settings = JSON.parse(readFileSync(join(host.folder, ".pi/agent/settings.json"), "utf8"));
      const fast = { retry: { maxRetries: 1, baseDelayMs: 50 }, compaction: { enabled: false, keepRecentTokens: 5 } };
      host.write(".pi/agent/settings.json", JSON.stringify({ ...settings, ...fast }));
    },
    settings: (host) => readFileSync(join(host.folder, ".pi/agent/models.json"), "utf8"),
    model: "chosen",
    effortOf: (body) => (body.thinking?.budget_tokens <= 2048 ? "low" : "other"),
    shell: (command) => ({ tool: "bash", input: { command } }),
    risky: (command) => ({ tool: "bash", input: { command } }),
    clear: "/new",
    trust: ["Enter"],
  },
};
