import { fromHosts } from "../client/hosts.js";
import { collectPages, joinListings } from "../client/pages.js";
import { allHosts, host, limit, no, required, text, withDefault } from "../fields.js";
import { OutboxRpc } from "../services.js";
import { verb } from "../verb.js";
import { FOR_OPERATORS, FOR_PEOPLE, SEND_WAIT_MS } from "./common.js";

export const outbox = {
  list: verb({
    rpc: OutboxRpc.list,
    access: "peer",
    effect: "reads",
    summary: "Show the messages and items that have not arrived, and why",
    input: { limit: withDefault(100, limit("how many, oldest first")), host, allHosts },
    run: async ({ limit, allHosts }, { call, client, options }) => {
      const listings = await fromHosts(client, allHosts, options, (via) =>
        collectPages(limit, (page) => call(page, via)),
      );
      return joinListings(listings, limit, (a, b) => a.sentAt.localeCompare(b.sentAt));
    },
    tool: FOR_PEOPLE,
    command: {
      words: "outbox",
      examples: ["rig outbox", "rig outbox cancel $ID"],
      text: ({ entries }, { table, paintState, age }) =>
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
    },
  }),

  cancel: verb({
    rpc: OutboxRpc.cancel,
    access: "manage",
    effect: "writes",
    summary: "Take back something that has not arrived; also clears an unconfirmed message",
    input: { id: required(text("the message or item")), host },
    args: ["id"],
    run: ({ id }, { call }) => call({ id, waitMs: SEND_WAIT_MS }),
    tool: FOR_OPERATORS,
    command: {
      examples: ["rig outbox cancel $ID"],
      text: ({ id, status, host }) => {
        if (status === "canceled") return `Canceled ${id}.`;
        if (status === "unconfirmed") return `Cleared ${id} from the outbox. It may have been delivered.`;
        return `${host} may already have ${id}, so it stays ${status} until that host confirms the cancellation.`;
      },
    },
    page: true,
  }),

  release: verb({
    rpc: OutboxRpc.release,
    access: "manage",
    effect: "writes",
    summary: "Let go of messages that the loop guard or a restore holds",
    input: { id: text("one message (default: all)"), host, allHosts },
    args: ["id"],
    run: async ({ id, allHosts }, { call, client, options }) => {
      const counts = await fromHosts(client, allHosts, options, (via) => call({ id }, via));
      return { released: counts.reduce((sum, { count }) => sum + count, 0) };
    },
    tool: FOR_OPERATORS,
    command: {
      examples: ["rig outbox release"],
      text: ({ released }, { plural }) => `Released ${plural(released, "message")}.`,
    },
    page: no("The page answers the alert that held messages raise."),
  }),
};
