import type { Command } from "./quote.js";

/** Our pane options. They live in the tmux server, so they outlast the node. */
export const OPTION = {
  name: "@rig-name",
  launch: "@rig-launch",
  label: "@rig-label",
  ready: "@rig-ready",
  /** The key of the last paste that went in. */
  pasted: "@rig-pasted",
  /** Where the cursor was when someone else first had the chance to type; unset while nobody has. */
  touched: "@rig-touched",
  /** How many questions were answered through us, which tells one from its repetition in the same place. */
  answers: "@rig-answers",
} as const;

export const CURSOR = "#{cursor_x}/#{cursor_y}/#{history_size}";

/** Holds a message while it is pasted. */
export const BUFFER = "rigmesh";

/** The size of a window that nobody is looking at. */
export const SIZE = { columns: "200", rows: "50" };

/** The pane runs a plain shell, and shows its prompt. */
const AT_OWN_SHELL = "#{&&:#{m:*sh,#{pane_start_command}},#{m:*sh,#{pane_current_command}}}";

/** In the hook of `send-keys`. An Enter alone leaves no draft. */
const MORE_THAN_ENTER = "#{!=:#{hook_flag_l}#{hook_argument_0}#{hook_argument_1},Enter}";

const ENTER: Command[] = [["send-keys", "Enter"]];
const SHIFT_ENTER: Command[] = [["send-keys", "-l", "\x1b[13;2u"]];

const GLOBAL_OPTIONS = {
  // A dead pane keeps its last words, its exit status and the key of its last paste.
  "remain-on-exit": "on",
  "history-limit": "10000",
  "default-size": `${SIZE.columns}x${SIZE.rows}`,
  // With the default, `latest`, a new window takes the size of whoever is attached to any other.
  "window-size": "largest",
  // Has the terminal of whoever attaches tell Shift+Enter from Enter.
  "extended-keys": "on",
  "terminal-features[90]": "*:extkeys",
  "update-environment": "",
  // The message log would keep every command, with its bodies and variables.
  "message-limit": "0",
  "automatic-rename": "off",
  "escape-time": "10",
  // Keys that arrive together, as over a slow link, would be taken for a paste and skip their bindings.
  "assume-paste-time": "0",
  "status-left-length": "60",
};

/** What each new connection runs first. `session` is its own. */
export function serverSettings(session: string): Command[] {
  const markTouched: Command[] = [["set-option", "-poqF", OPTION.touched, CURSOR]];
  const own = `=${session}:`;
  const endIfUnattached: Command[] = [
    ["if-shell", "-F", "-t", own, "#{==:#{session_attached},0}", [["kill-session", "-t", own]]],
  ];
  return [
    // The server then ends by itself once it has neither a node nor a pane. Never use `destroy-unattached`: it takes the
    // session from under a client that is still leaving, and the server crashes with every pane (tmux 3.3a to 3.6a).
    ["set-hook", "-t", own, "client-detached", endIfUnattached],
    ...Object.entries(GLOBAL_OPTIONS).map(([name, value]): Command => ["set-option", "-g", name, value]),
    // Only tmux 3.5 and later have the choice.
    ["set-option", "-gq", "extended-keys-format", "csi-u"],
    // tmux passes the key on only to a program that asks in xterm's way, which agents do not. A shell would print it.
    ["bind-key", "-n", "S-Enter", [["if-shell", "-F", AT_OWN_SHELL, ENTER, SHIFT_ENTER]]],
    ["set-environment", "-gu", "PATH"],
    // A delivery is left out, since tmux goes through all its windows whenever an option changes.
    ["set-hook", "-g", "after-paste-buffer", [["if-shell", "-F", `#{!=:#{hook_flag_b},${BUFFER}}`, markTouched]]],
    ["set-hook", "-g", "after-send-keys", [["if-shell", "-F", MORE_THAN_ENTER, markTouched]]],
    ["set-hook", "-g", "client-session-changed", markTouched],
    // Control mode has no notification for a death, but has one for a rename, unless a hook itself makes it.
    ["set-hook", "-g", "pane-died", [["run-shell", "-bC", `rename-window -t ${own}^ node`]]],
    reportExits("linked"),
  ];
}

/** `linked`: the windows that are linked into our own session. `all` costs an idle tmux twice as much. */
export type PaneScope = "linked" | "all";

/**
 * A tmux that misses a child's exit runs no hook, but it reports any change of this text within a second. The pid makes
 * it change also when a pane is started again and dies between two looks.
 */
export function reportExits(scope: PaneScope): Command {
  const windows = "#{W:#{P:#{?pane_dead,#{pane_pid},#{pane_input_off}}}}";
  return ["refresh-client", "-B", `alive::${scope === "all" ? `#{S:${windows}}` : windows}`];
}
