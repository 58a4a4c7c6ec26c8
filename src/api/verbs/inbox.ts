import { visible } from "../../base/visible.js";
import { fromHosts } from "../client/hosts.js";
import { collectPages, joinListings } from "../client/pages.js";
import { RigError } from "../errors.js";
import { allHosts, flag, host, limit, onHost, text, withDefault } from "../fields.js";
import type { InboxEntry } from "../gen/rigmesh/v1/messages.js";
import type { Printer } from "../printer.js";
import { InboxRpc } from "../services.js";
import { verb } from "../verb.js";
import { FOR_OPERATORS } from "./common.js";

function entryText({ kind, from, host, at, body, action }: InboxEntry, { paint, age }: Printer): string {
  const heading = `${paint("bold", visible(`${kind} · ${from}`))} ${paint("dim", `${age(at)} ago`)}`;
  return `${heading}\n${visible(body).trimEnd().replace(/^/gm, "  ")}\n${paint("cyan", visible(`→ on ${host}: ${action}`))}`;
}

export const inbox = verb({
  rpc: InboxRpc.list,
  access: "peer",
  effect: "reads",
  summary: "Show what needs a person, on every linked host",
  input: {
    limit: withDefault(100, limit()),
    host: onHost("only this host"),
    allHosts: { ...allHosts, help: `${allHosts.help}, which is the default` },
  },
  run: async ({ limit }, { call, client, options }) => {
    const listings = await fromHosts(client, !options.host, options, (via) =>
      collectPages(limit, (page) => call(page, via)),
    );
    return joinListings(listings, limit);
  },
  tool: FOR_OPERATORS,
  command: {
    examples: ["rig inbox", "rig inbox dismiss --all"],
    text: ({ entries }, print) => entries.map((entry) => entryText(entry, print)).join("\n\n") || "Nothing needs you.",
  },
});

export const dismiss = verb({
  rpc: InboxRpc.dismiss,
  access: "peer",
  effect: "writes",
  summary: "Mark messages to the operator as read",
  input: { id: text("the message"), all: flag("every message"), host, allHosts },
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
