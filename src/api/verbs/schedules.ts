import { fromHosts } from "../client/hosts.js";
import { allHosts, host, required, text } from "../fields.js";
import { mintMessageId } from "../ids.js";
import { ScheduleRpc } from "../services.js";
import { group, verb } from "../verb.js";
import { FOR_OPERATORS, FOR_PEOPLE } from "./common.js";

const input = { name: required(text("the schedule, as RIG/ID or ID", { cli: "<schedule>" })), host };
const change = { access: "manage", input, args: ["name"], tool: FOR_OPERATORS, page: true } as const;

export const schedule = group("See and steer the schedules in rig files", {
  list: verb({
    rpc: ScheduleRpc.list,
    access: "peer",
    effect: "reads",
    summary: "List the schedules, with their next times",
    input: { rig: text("only this rig's", { cli: "--rig <name>" }), host, allHosts },
    run: async ({ rig, allHosts }, { call, client, options }) =>
      (await fromHosts(client, allHosts, options, (via) => call({ rig }, via))).flatMap(({ schedules }) => schedules),
    tool: FOR_PEOPLE,
    command: {
      words: "schedule ls",
      examples: ["rig schedule ls"],
      text: (schedules, { table, paintState, age }) =>
        table(
          schedules,
          [
            ["SCHEDULE", ({ rig, id }) => `${rig}/${id}`],
            ["HOST", (each) => each.host],
            ["STATUS", (each) => each.status, paintState],
            ["WHEN", (each) => each.when],
            ["NEXT", (each) => each.next?.replace(/\.\d+/, "")],
            ["LAST", ({ lastOutcome, lastAt }) => lastOutcome && `${lastOutcome} ${age(lastAt)} ago`],
            ["SKIPS", (each) => each.skips],
            ["WORK", (each) => each.to ?? each.run],
          ],
          "There are no schedules. A rig file declares them under `schedules`.",
        ),
    },
  }),

  run: verb({
    ...change,
    rpc: ScheduleRpc.run,
    effect: "runs",
    summary: "Start a schedule's work now; its next time stays as it is",
    run: ({ name }, { call }) => call({ name, key: mintMessageId() }),
    command: {
      examples: ["rig schedule run ops/triage"],
      text: ({ schedule, kind, id }) =>
        `${schedule} started the ${kind} ${id}. See \`rig ${kind === "run" ? "get" : "queue show"} ${id}\`.`,
    },
  }),

  pause: verb({
    ...change,
    rpc: ScheduleRpc.pause,
    effect: "writes",
    summary: "Keep a schedule from firing, also through restarts",
    run: ({ name }, { call }) => call({ name }),
    command: { examples: ["rig schedule pause ops/triage"], text: ({ rig, id }) => `${rig}/${id} is paused.` },
  }),

  resume: verb({
    ...change,
    rpc: ScheduleRpc.resume,
    effect: "writes",
    summary: "Let a paused schedule fire again, from its next time on",
    run: ({ name }, { call }) => call({ name }),
    command: {
      examples: ["rig schedule resume ops/triage"],
      text: ({ rig, id, status, next }) => `${rig}/${id} is ${status}${next ? `, and next due at ${next}` : ""}.`,
    },
  }),
});
