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
} as const;

export const CURSOR = "#{cursor_x}/#{cursor_y}/#{history_size}";

const GLOBAL_OPTIONS = {
  // A dead pane keeps its last words, its exit status and the key of its last paste.
  "remain-on-exit": "on",
  "history-limit": "10000",
  "default-size": "200x50",
  "update-environment": "",
  // The message log would keep every command, with its bodies and variables.
  "message-limit": "0",
  "automatic-rename": "off",
  "escape-time": "10",
  "status-left-length": "60",
};

/** What each new connection runs first. `session` is its own. */
export function serverSettings(session: string): Command[] {
  const markTouched: Command[] = [["set-option", "-poqF", OPTION.touched, CURSOR]];
  return [
    // The server then ends by itself once it has neither a node nor a pane.
    ["set-option", "-t", `=${session}:`, "destroy-unattached", "on"],
    ...Object.entries(GLOBAL_OPTIONS).map(([name, value]): Command => ["set-option", "-g", name, value]),
    ["set-environment", "-gu", "PATH"],
    ...["after-send-keys", "after-paste-buffer", "client-session-changed"].map(
      (hook): Command => ["set-hook", "-g", hook, markTouched],
    ),
    // Control mode has no notification for a death, but has one for a rename, unless a hook itself makes it.
    ["set-hook", "-g", "pane-died", [["run-shell", "-bC", `rename-window -t =${session}:^ node`]]],
    // Builds with utempter can miss a SIGCHLD, and then run no hook. tmux checks this once a second.
    ["refresh-client", "-B", "alive::#{S:#{W:#{P:#{pane_dead}#{pane_input_off}}}}"],
  ];
}
