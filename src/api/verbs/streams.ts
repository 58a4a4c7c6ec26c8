// Verbs whose result is an async iterator.
import { readEventPages } from "../client/events.js";
import { fromHosts } from "../client/hosts.js";
import { inTimeOrder, openTaskLogs } from "../client/task-log.js";
import { flag, host, integer, list, onHost, required, text } from "../fields.js";
import { EventRpc, TaskRpc } from "../services.js";
import { verb } from "../verb.js";
import { FOR_PEOPLE } from "./common.js";

const max = Number.MAX_SAFE_INTEGER;

export const events = verb({
  rpc: EventRpc.read,
  access: "peer",
  effect: "reads",
  summary: "Show what happened on a host, oldest first",
  input: {
    follow: flag("wait for new events; with --json, print one a line", { cli: "-f, --follow" }),
    after: integer("resume after this event; 0 is the oldest kept", { cli: "--after <cursor>", max }),
    tail: integer("how many events (default: the last 100, or all after the cursor)", { cli: "--limit <n>", max }),
    kinds: list("only kinds that start so, such as queue. or seat.", { cli: "--kind <prefixes>" }),
    subject: text("only events about this item, message, seat or host", { cli: "--subject <name>" }),
    host,
  },
  // The library has its own method, which gives single events.
  run: async (input, { client, options }) => readEventPages(client, { ...input, ...options }),
  tool: FOR_PEOPLE,
  command: { examples: ["rig events --kind queue.", "rig events --follow --json --after 1042"] },
});

export const logs = verb({
  rpc: TaskRpc.readLog,
  access: "peer",
  effect: "reads",
  summary: "Show one task's log; gathers the lines of its steps and workers from every host, in time order",
  input: {
    task: required(text("a run's id, or the task id that workers were given", { cli: "--task <id>" })),
    host: onHost("only the lines of this host"),
  },
  args: ["task"],
  run: async ({ task }, { client, options }) =>
    inTimeOrder((await fromHosts(client, !options.host, options, (via) => openTaskLogs(client, task, via))).flat()),
  tool: FOR_PEOPLE,
  command: { examples: ["rig logs --task $RUN", "rig logs --task $RUN --host build-1 --json"] },
});
