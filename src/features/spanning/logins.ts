// Whether an agent could sign in on this host. Any sign of a login counts as one, and none is tried.
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { AGENT_CLIS } from "../../api/agent-clis.js";
import { claudeConfigFolder } from "../agents/claude/conversations.js";
import { codexHome } from "../agents/codex/folders.js";
import type { SeatPlan } from "../seats/spec/plan.js";

interface LoginSigns {
  variables: RegExp;
  /** Files that hold a login, or that name one if they have a match for the pattern. */
  files(env: NodeJS.ProcessEnv, home: string): Array<[path: string, pattern?: RegExp]>;
}

const SIGNS: Partial<Record<string, LoginSigns>> = {
  "claude-code": {
    variables: /^(ANTHROPIC_\w*(KEY|TOKEN)|CLAUDE_CODE_(OAUTH_TOKEN|USE_))/,
    files: (env, home) => [
      [join(claudeConfigFolder(env), ".credentials.json")],
      // On macOS the login itself is in the keychain.
      [join(env.CLAUDE_CONFIG_DIR || home, ".claude.json"), /"(oauthAccount|primaryApiKey)"/],
      [join(claudeConfigFolder(env), "settings.json"), /"(apiKeyHelper"|ANTHROPIC_|CLAUDE_CODE_(OAUTH|USE)_)/],
    ],
  },
  codex: {
    variables: /^(OPENAI|CODEX)_\w*(KEY|TOKEN)$/,
    files: (env) => {
      const folder = codexHome(env);
      return [[join(folder, "auth.json")], [join(folder, "config.toml"), /model_provider|credentials_store/]];
    },
  },
  pi: {
    variables: /_(API_KEY|OAUTH_TOKEN)$|^(AWS|GOOGLE|COPILOT|HF)_/,
    files: (env, home) => {
      const folder = env.PI_CODING_AGENT_DIR || join(home, ".pi", "agent");
      // Pi writes an empty object there at its first start.
      return [[join(folder, "auth.json"), /"/], [join(folder, "models.json")]];
    },
  },
} satisfies Record<keyof typeof AGENT_CLIS, LoginSigns>;

/** Whether the seat is an agent that would find no login, if it were started from `given`. */
export function lacksLogin(seat: Pick<SeatPlan, "runtime" | "env">, given: NodeJS.ProcessEnv): boolean {
  const signs = SIGNS[seat.runtime];
  const env = { ...given, ...seat.env };
  if (!signs || Object.keys(env).some((name) => env[name] && signs.variables.test(name))) return false;
  const shows = ([path, pattern]: [string, RegExp?]): boolean =>
    existsSync(path) && (pattern?.test(readFileSync(path, "latin1")) ?? true);
  return !signs.files(env, env.HOME ?? homedir()).some(shows);
}
