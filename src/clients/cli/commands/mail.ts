import type { Command } from "@commander-js/extra-typings";
import { RigError } from "../../../api/errors.js";
import type { InboxEntry } from "../../../api/gen/rigmesh/v1/messages.js";
import { InboxRpc, OutboxRpc } from "../../../api/services.js";
import { visible } from "../../../base/visible.js";
import { SEND_WAIT_MS } from "../../core/messages.js";
import { collectPages } from "../../core/pages.js";
import { fromHosts, joinListings } from "../across-hosts.js";
import { age, output, paint, paintState, plural, table } from "../output.js";
import { allHostsOption, hostOption, rig, verb, wholeNumber } from "../verb.js";

const DEFAULT_LIMIT = 100;

function inboxText({ kind, from, host, at, body, action }: InboxEntry): string {
  const heading = `${paint("bold", visible(`${kind} · ${from}`))} ${paint("dim", `${age(at)} ago`)}`;
  return `${heading}\n${visible(body).trimEnd().replace(/^/gm, "  ")}\n${paint("cyan", visible(`→ on ${host}: ${action}`))}`;
}

function registerInbox(program: Command): void {
  const inbox = verb(program, "inbox", "Show what needs a person, on every linked host", [
    "rig inbox",
    "rig inbox dismiss --all",
  ])
    .enablePositionalOptions()
    .addOption(hostOption("only this host"))
    .addOption(allHostsOption().hideHelp())
    .option("--limit <n>", "how many", wholeNumber, DEFAULT_LIMIT)
    .action(async (options) => {
      const listings = await fromHosts({ host: options.host, allHosts: options.host === undefined }, (host) =>
        collectPages(options.limit, (page) => rig.call(InboxRpc.list, page, { host })),
      );
      const entries = joinListings(listings, options.limit);
      output(options, entries, () => entries.map(inboxText).join("\n\n") || "Nothing needs you.");
    });

  verb(inbox, "dismiss", "Mark messages to the operator as read", [
    "rig inbox dismiss $ID",
    "rig inbox dismiss --all --all-hosts",
  ])
    .argument("[id]", "the message")
    .option("--all", "every message")
    .addOption(hostOption())
    .addOption(allHostsOption())
    .action(async (id, options) => {
      if ((id === undefined) === (options.all === undefined)) {
        throw new RigError("invalid_argument", "Say which message to dismiss.", "Give either its id or --all.");
      }
      const counts = await fromHosts(options, (host) => rig.call(InboxRpc.dismiss, { id }, { host }));
      const dismissed = counts.reduce((sum, { count }) => sum + count, 0);
      output(options, { dismissed }, () => `Dismissed ${dismissed} from the inbox.`);
    });
}

function registerOutbox(program: Command): void {
  const outbox = verb(program, "outbox", "Show the messages and items that have not arrived, and why", [
    "rig outbox",
    "rig outbox cancel $ID",
  ])
    .enablePositionalOptions()
    .addOption(hostOption())
    .addOption(allHostsOption())
    .option("--limit <n>", "how many, oldest first", wholeNumber, DEFAULT_LIMIT)
    .action(async (options) => {
      const listings = await fromHosts(options, (host) =>
        collectPages(options.limit, (page) => rig.call(OutboxRpc.list, page, { host })),
      );
      const entries = joinListings(listings, options.limit, (a, b) => a.sentAt.localeCompare(b.sentAt));
      output(options, entries, () =>
        table(
          entries,
          [
            ["ID", (mail) => mail.id],
            ["STATUS", (mail) => mail.status, paintState],
            ["FROM", (mail) => mail.from],
            ["TO", (mail) => mail.sessionName],
            ["HOST", (mail) => mail.host],
            ["AGE", (mail) => age(mail.sentAt)],
            ["WHY", (mail) => mail.reason],
          ],
          "Everything has arrived.",
        ),
      );
    });

  verb(outbox, "cancel", "Take back something that has not arrived; also clears an unconfirmed message", [
    "rig outbox cancel $ID",
  ])
    .argument("<id>", "the message or item")
    .addOption(hostOption())
    .action(async (id, options) => {
      const mail = await rig.call(OutboxRpc.cancel, { id, waitMs: SEND_WAIT_MS }, options);
      output(options, mail, () => {
        if (mail.status === "canceled") return `Canceled ${mail.id}.`;
        if (mail.status === "unconfirmed") return `Cleared ${mail.id} from the outbox. It may have been delivered.`;
        return `${mail.host} may already have ${mail.id}, so it stays ${mail.status} until that host confirms the cancellation.`;
      });
    });

  verb(outbox, "release", "Let go of messages that the loop guard or a restore holds", ["rig outbox release"])
    .argument("[id]", "one message (default: all)")
    .addOption(hostOption())
    .addOption(allHostsOption())
    .action(async (id, options) => {
      const counts = await fromHosts(options, (host) => rig.call(OutboxRpc.release, { id }, { host }));
      const released = counts.reduce((sum, { count }) => sum + count, 0);
      output(options, { released }, () => `Released ${plural(released, "message")}.`);
    });
}

export function register(program: Command): void {
  registerInbox(program);
  registerOutbox(program);
}
