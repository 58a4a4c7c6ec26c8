import type { Command } from "@commander-js/extra-typings";
import type { VerbTree } from "../../api/verb.js";

/** A module that writes commands, or a module of declarations whose commands are all derived. */
type Module = { register(program: Command): void } | VerbTree;

/** The first words of commands, each with the module that defines them. A word that is not listed loads them all. */
export const COMMANDS: Array<[words: string[], load: () => Promise<Module>]> = [
  [["up", "down", "restart", "validate", "spec", "specs"], () => import("./commands/rigs.js")],
  [["ps", "whoami", "attach", "interrupt", "capture", "transcript"], () => import("./commands/seats.js")],
  [["move"], () => import("../../api/verbs/moves.js")],
  [["adopt"], () => import("../../api/verbs/adopt.js")],
  [["ui"], () => import("./commands/ui.js")],
  [["send", "broadcast"], () => import("./commands/send.js")],
  [["queue"], () => import("./commands/queue.js")],
  [["diff"], () => import("../../api/verbs/diff.js")],
  [["merge"], () => import("./commands/merge.js")],
  [["chatroom"], () => import("../../api/verbs/chatroom.js")],
  [["state"], () => import("../../api/verbs/state.js")],
  [["mcp"], () => import("./commands/mcp.js")],
  [["run", "list", "get", "resume", "cancel"], () => import("./commands/runs.js")],
  [["schedule"], () => import("../../api/verbs/schedules.js")],
  [["init", "dry-run", "status"], () => import("./commands/pipelines.js")],
  [["usage"], () => import("../../api/verbs/usage.js")],
  [["stats"], () => import("../../api/verbs/stats.js")],
  [["logs", "events"], () => import("./commands/streams.js")],
  [["inbox", "answer"], () => import("../../api/verbs/inbox.js")],
  [["digest"], () => import("../../api/verbs/digest.js")],
  [["notify"], () => import("../../api/verbs/notify.js")],
  [["outbox"], () => import("../../api/verbs/outbox.js")],
  [["host"], () => import("./commands/host.js")],
  [["backup"], () => import("./commands/backup.js")],
  [["doctor"], () => import("./commands/doctor.js")],
  [["completion", "__complete"], () => import("./commands/completion.js")],
  [["demo"], () => import("./commands/demo.js")],
  [["daemon"], () => import("./commands/daemon.js")],
];
