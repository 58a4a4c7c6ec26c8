import { type Environment, TERMINAL_VARIABLES, withoutVariables } from "./environment.js";

/** The names that a rig file set for this seat, so that nothing started from inside it inherits them. */
export const SEAT_OWN_VARIABLES = "RIGMESH_SEAT_VARIABLES";

/** `git rev-parse --local-env-vars`, and what git tells its hooks about the command at hand. */
const REPOSITORY = [
  /^GIT_(DIR|WORK_TREE|IMPLICIT_WORK_TREE|COMMON_DIR|INDEX_FILE|PREFIX|INTERNAL_SUPER_PREFIX|NAMESPACE)$/,
  /^GIT_(OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|QUARANTINE_PATH|GRAFT_FILE|SHALLOW_FILE)$/,
  /^GIT_(NO_REPLACE_OBJECTS|REPLACE_REF_BASE|CONFIG|CONFIG_PARAMETERS)$/,
  /^GIT_(AUTHOR_DATE|COMMITTER_DATE|REFLOG_ACTION|CHERRY_PICK_HELP|PUSH_OPTION_\w+|PUSH_CERT\w*)$/,
  /^GITHEAD_\w+$/,
];

/** What marks a process as running inside one agent's session. Agents' settings and keys are not among these. */
const AGENT_SESSION = [
  /^(CLAUDECODE|AI_AGENT|CURSOR_AGENT|CURSOR_TRACE_ID|GEMINI_CLI|OPENCODE|OPENCODE_PID)$/,
  /^CLAUDE_(PID|PROJECT_DIR|ENV_FILE|PLUGIN_ROOT|PLUGIN_DATA|JOB_DIR|EFFORT)$/,
  /^CLAUDE_CODE_(ENTRYPOINT|EXECPATH|SSE_PORT|CHILD_SESSION|(BRIDGE_|REMOTE_)?SESSION_\w+|MESSAGING_\w+)$/,
  /^CODEX_(THREAD_ID|SESSION_ID|SANDBOX\w*|CI|INTERNAL_ORIGINATOR_OVERRIDE)$/,
  /^PI_(CODING_AGENT|SESSION_\w+)$/,
  /^OPENRIG_(NODE_ID|RUNTIME|SESSION_NAME|SEAT_TOKEN)$/,
  /^RIGMESH_(AGENT_SETUP|MCP_\d+|SEAT_VARIABLES)$/,
];

/** By these a program would draw for, or send commands to, the caller's window. */
const TERMINAL = [
  /^(TERM_PROGRAM(_VERSION)?|TERM_SESSION_ID|TERM_FEATURES|TERMCAP|TERMINAL_EMULATOR|LC_TERMINAL(_VERSION)?)$/,
  /^(ITERM|KITTY|WEZTERM|ALACRITTY|GHOSTTY|KONSOLE|GNOME_TERMINAL|TERMINATOR|TILIX|VTE|XTERM|WT|CMUX|ZELLIJ)_\w+$/,
  /^(ZELLIJ|WINDOW|WINDOWID|GPG_TTY|SSH_(TTY|CLIENT|CONNECTION|AGENT_PID)|WARP_(IS|TERMINAL|SESSION)_\w+)$/,
  /^(VSCODE_\w+|NVIM|NVIM_LISTEN_ADDRESS|VIM_(TERMINAL|SERVERNAME)|INSIDE_EMACS|ZED_TERM|__CFBundleIdentifier)$/,
];

/** Set for one command by a shell, a package manager's `run`, make, a workflow step or a service manager. */
const COMMAND = [
  /^(_|OLDPWD|SHLVL|MAKEFLAGS|MAKELEVEL|MFLAGS|NOTIFY_SOCKET|INVOCATION_ID|JOURNAL_STREAM)$/,
  /^npm_(package_\w+|lifecycle_\w+|command|execpath|node_execpath)$/,
  /^npm_config_(local_prefix|global_prefix|user_agent|npm_version|node_gyp|argv|call|package|workspaces?)$/,
  /^(INIT_CWD|PROJECT_CWD|BERRY_BIN_FOLDER|PNPM_(SCRIPT_SRC_DIR|PACKAGE_NAME))$/,
  /^OPENRIG_(RUN_ID|STEP|STEP_KEY)$/,
];

const ALWAYS = [...REPOSITORY, ...AGENT_SESSION, ...TERMINAL, ...COMMAND];

/** Users set these too, so they are left out only beside a variable which shows that an enclosing program runs. */
const BESIDE: [marker: RegExp, names: RegExp][] = [
  [/^GIT_(DIR|INDEX_FILE|PREFIX)$/, /^GIT_(EDITOR|EXEC_PATH|CONFIG_(COUNT|KEY_\d+|VALUE_\d+))$/],
  [/^npm_(execpath|lifecycle_event)$/, /^(NODE|npm_config_(prefix|yes))$/],
  [/^VSCODE_GIT_ASKPASS_MAIN$/, /^GIT_ASKPASS$/],
  [/^VSCODE_IPC_HOOK_CLI$/, /^BROWSER$/],
  [/^CLAUDECODE$/, /^GIT_EDITOR$/],
  [/^CODEX_CI$/, /^(NO_COLOR|PAGER|GIT_PAGER|GH_PAGER)$/],
];

/** `caller` without what ties a process to the caller's repository, agent session, terminal, command or seat. */
export function withoutCallerContext(caller: NodeJS.ProcessEnv): Environment {
  const names = Object.keys(caller);
  const beside = BESIDE.filter(([marker]) => names.some((name) => marker.test(name)));
  const patterns = [...ALWAYS, ...beside.map(([, pattern]) => pattern)];
  const seatsOwn = caller[SEAT_OWN_VARIABLES]?.split(" ").filter((name) => !/^(PATH|HOME|OPENRIG_HOME)$/.test(name));
  const tied = names.filter((name) => patterns.some((pattern) => pattern.test(name)));
  // A commit hook is told that one commit's author. Git exports no committer, so that one is the user's own setting.
  const author = caller.GIT_AUTHOR_DATE && {
    GIT_AUTHOR_NAME: caller.GIT_COMMITTER_NAME,
    GIT_AUTHOR_EMAIL: caller.GIT_COMMITTER_EMAIL,
  };
  return withoutVariables({ ...caller, ...author }, [...TERMINAL_VARIABLES, ...tied, ...(seatsOwn ?? [])]);
}
