import type { Command } from "@commander-js/extra-typings";

type Group = () => Promise<{ register(program: Command): void }>;

/** The first words of all commands, each with the module that defines them. */
export const COMMANDS: Array<[words: string[], load: Group]> = [
  [["up", "down", "restart"], () => import("./commands/rigs.js")],
  [["ps", "whoami"], () => import("./commands/ps.js")],
  [["ui"], () => import("./commands/ui.js")],
  [["send", "broadcast"], () => import("./commands/send.js")],
  [["queue"], () => import("./commands/queue.js")],
  [["chatroom"], () => import("./commands/chatroom.js")],
  [["state"], () => import("./commands/state.js")],
  [["mcp"], () => import("./commands/mcp.js")],
  [["run", "list", "get", "resume", "cancel"], () => import("./commands/runs.js")],
  [["init", "dry-run", "status"], () => import("./commands/pipelines.js")],
  [["stats"], () => import("./commands/stats.js")],
  [["logs"], () => import("./commands/logs.js")],
  [["inbox", "outbox"], () => import("./commands/mail.js")],
  [["capture", "attach"], () => import("./commands/panes.js")],
  [["transcript"], () => import("./commands/transcript.js")],
  [["specs"], () => import("./commands/specs.js")],
  [["validate", "spec"], () => import("./commands/validate.js")],
  [["events"], () => import("./commands/events.js")],
  [["host"], () => import("./commands/host.js")],
  [["backup"], () => import("./commands/backup.js")],
  [["doctor"], () => import("./commands/doctor.js")],
  [["completion", "__complete"], () => import("./commands/completion.js")],
  [["demo"], () => import("./commands/demo.js")],
  [["daemon"], () => import("./commands/daemon.js")],
];
