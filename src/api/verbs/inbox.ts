import { visible } from "../../base/visible.js";
import { fromHosts } from "../client/hosts.js";
import { collectPages, joinListings } from "../client/pages.js";
import { withoutVariables } from "../environment.js";
import { RigError } from "../errors.js";
import { allHosts, content, flag, host, hostNamed, limit, onHost, required, text, withDefault } from "../fields.js";
import type { Alert } from "../gen/rigmesh/v1/alerts.js";
import type { Printer } from "../printer.js";
import { InboxRpc } from "../services.js";
import { byUrgency } from "../severity.js";
import { verb } from "../verb.js";
import { FOR_OPERATORS } from "./common.js";

function alertText(alert: Alert, { paint, age }: Printer): string {
  const { id, code, kind, severity, from, host, at, body, choices, action } = alert;
  const title = paint(severity === "critical" ? "red" : "bold", visible(`${code || kind} · ${from}`));
  const offered = choices.map((choice) => (choice.needsText ? `${choice.id} --text TEXT` : choice.id));
  const next = choices.length > 0 ? `rig answer ${id} ${offered.join(" | ")}` : action;
  return [
    `${title} ${paint("dim", `${age(at)} ago, on ${visible(host)}`)}`,
    visible(body).trimEnd().replace(/^/gm, "  "),
    paint("cyan", visible(`→ ${next}`)),
  ].join("\n");
}

export const inbox = verb({
  rpc: InboxRpc.list,
  access: "peer",
  effect: "reads",
  summary: "Show what needs a person, on every linked host; gravest and then oldest first",
  input: {
    limit: withDefault(100, limit()),
    host: onHost("only this host"),
    allHosts: { ...allHosts, help: `${allHosts.help}, which is the default` },
  },
  run: async ({ limit }, { call, client, options }) => {
    const listings = await fromHosts(client, !options.host, options, (via) =>
      collectPages(limit, (page) => call(page, via)),
    );
    return joinListings(listings, limit, byUrgency);
  },
  tool: FOR_OPERATORS,
  command: {
    examples: ["rig inbox", "rig inbox dismiss --all"],
    text: ({ entries }, print) => entries.map((entry) => alertText(entry, print)).join("\n\n") || "Nothing needs you.",
  },
});

export const answer = verb({
  rpc: InboxRpc.answer,
  access: "manage",
  effect: "runs",
  summary: "Answer an alert from the inbox, on whichever host it is",
  input: {
    id: required(text("the alert, or a seat that has one")),
    choice: required(text("one of the alert's choices")),
    text: content("answer", "for a choice that needs text, such as a password"),
    // Our own node passes the answer on, once it has checked that it does not come from inside a seat.
    host: hostNamed("where the seat is"),
  },
  args: ["id", "choice"],
  run: (input, { call, client }) => call({ ...input, env: withoutVariables(client.env, []) }),
  tool: FOR_OPERATORS,
  command: {
    examples: ['rig answer $ALERT answer --text "Use eu-west"'],
    text: ({ code, subject, host, choice }) => `Answered ${code} of ${subject} on ${host}: ${choice?.id}.`,
  },
  page: true,
});

export const dismiss = verb({
  rpc: InboxRpc.dismiss,
  access: "peer",
  effect: "writes",
  summary: "Mark messages to the operator, and failed runs, as seen",
  input: { id: text("the alert, message or run"), all: flag("every message and failed run"), host, allHosts },
  args: ["id"],
  run: async ({ id, all = false, allHosts }, { call, client, options }) => {
    if ((id !== undefined) === all) {
      throw new RigError("invalid_argument", "Say which message to dismiss.", "Give either its id or --all.");
    }
    const counts = await fromHosts(client, allHosts, options, (via) => call({ id }, via));
    return { dismissed: counts.reduce((sum, { count }) => sum + count, 0) };
  },
  tool: FOR_OPERATORS,
  command: {
    words: "inbox dismiss",
    examples: ["rig inbox dismiss $ID", "rig inbox dismiss --all --all-hosts"],
    text: ({ dismissed }) => `Dismissed ${dismissed} from the inbox.`,
  },
  page: true,
});
