import { milliseconds } from "../client/duration.js";
import { unlessRemote } from "../client/node-client.js";
import { withoutVariables } from "../environment.js";
import { choice, content, flag, host, hostNamed, list, no, required, text, withDefault } from "../fields.js";
import { NotifyRpc } from "../services.js";
import { group, verb } from "../verb.js";
import { NOTIFIER_FORMATS } from "../vocabulary.js";
import { FOR_OPERATORS } from "./common.js";

const name = required(text("the notifier's name"));
/** Our own node passes the call on, once it has checked that it does not come from inside a seat. */
const viaOwnNode = hostNamed("run it on this linked host");
const SET_UP_ONCE = no("A notifier is set up once, and its URL is a secret.");

export const notify = group("Send alerts to a phone, a chat, a webhook or a command", {
  add: verb({
    rpc: NotifyRpc.add,
    access: "manage",
    effect: "runs",
    summary: "Add a notifier; it sends the alerts of this host and every linked one",
    input: {
      name,
      url: content("URL", "where to post", { cli: "--url <url>" }),
      format: choice(NOTIFIER_FORMATS, "json, ntfy, slack or discord (default: by the URL's server, or else json)"),
      exec: text("a shell command, which gets the alert on stdin", { cli: "--exec <command>" }),
      on: list("only these codes, such as seat.asking,item.*", { cli: "--on <codes>" }),
      after: withDefault("30s", text("an alert that clears within this time is not sent", { cli: "--after <time>" })),
      answers: flag("with ntfy, add buttons that answer the alert"),
      host: viaOwnNode,
    },
    args: ["name"],
    run: ({ after, ...input }, { call, client }) =>
      call({
        ...input,
        afterMs: /^0+[smhdw]?$/.test(after) ? 0 : milliseconds(after, "length of time"),
        ...unlessRemote(input.host, withoutVariables(client.env, [])),
      }),
    tool: FOR_OPERATORS,
    command: {
      examples: [
        "rig notify add phone --url https://ntfy.example.com/$TOPIC --format ntfy --answers",
        "rig notify add record --exec 'cat >> alerts.jsonl' --on 'seat.*' --after 0s",
      ],
      text: ({ name, format, target }) =>
        `Added ${name} (${format}, ${target}). Try it with \`rig notify test ${name}\`.`,
    },
    page: SET_UP_ONCE,
  }),

  list: verb({
    rpc: NotifyRpc.list,
    access: "manage",
    effect: "reads",
    summary: "List the notifiers, with what waits and what fails",
    input: { host },
    run: async (_input, { call }) => (await call({})).notifiers,
    tool: FOR_OPERATORS,
    command: {
      words: "notify ls",
      alias: "list",
      examples: ["rig notify ls"],
      text: (notifiers, { table, duration, age }) =>
        table(
          notifiers,
          [
            ["NAME", (one) => one.name],
            ["FORMAT", (one) => (one.answers ? `${one.format}, answers` : one.format)],
            ["TO", (one) => one.target],
            ["ON", (one) => one.on.join(",") || "all"],
            ["AFTER", (one) => (one.afterMs < 60_000 ? `${one.afterMs / 1000}s` : duration(one.afterMs))],
            ["WAITING", (one) => one.waiting],
            ["LAST SENT", (one) => age(one.lastSentAt)],
            ["PROBLEM", (one) => one.problem],
          ],
          "No notifiers. Add one with `rig notify add`.",
        ),
    },
  }),

  test: verb({
    rpc: NotifyRpc.test,
    access: "manage",
    effect: "runs",
    summary: "Send a test notification now",
    input: { name, host: viaOwnNode },
    args: ["name"],
    timeoutMs: 60_000,
    run: (input, { call }) => call(input),
    tool: FOR_OPERATORS,
    command: { examples: ["rig notify test record"], text: ({ name }) => `Sent a test through ${name}.` },
    page: SET_UP_ONCE,
  }),

  remove: verb({
    rpc: NotifyRpc.remove,
    access: "manage",
    effect: "runs",
    summary: "Remove a notifier; its buttons stop working",
    input: { name, host: viaOwnNode },
    args: ["name"],
    run: (input, { call }) => call(input),
    tool: FOR_OPERATORS,
    command: {
      words: "notify rm",
      alias: "remove",
      examples: ["rig notify rm record"],
      text: ({ name }) => `Removed ${name}.`,
    },
    page: SET_UP_ONCE,
  }),
});
