import { oneOf } from "../errors.js";
import { choice, flag, list, no, required, text } from "../fields.js";
import { HostRpc, NodeRpc } from "../services.js";
import { group, verb } from "../verb.js";
import { FOR_OPERATORS, FOR_PEOPLE } from "./common.js";

/** How long a listing waits for links that have not had their first try since the node started. */
const FIRST_CONTACT_MS = 1000;
const LEVELS = ["manage", "basic"] as const;

const id = required(text("the host's id or alias"));
const reads = { access: "local", effect: "reads", tool: FOR_PEOPLE } as const;
const changesTrust = {
  access: "local",
  effect: "runs",
  tool: FOR_OPERATORS,
  page: no("Whom a host trusts is set on that host."),
} as const;
const token = text("the other host's token", { cli: no("Every user can read a command's arguments.") });

export const host = group("Link this host to others", {
  invite: verb({
    ...changesTrust,
    rpc: HostRpc.createInvite,
    summary: "Print a line that links another host to this one; it works once, for 15 minutes",
    input: {
      manage: flag("let the host that joins manage this one"),
      addresses: list("where the other host reaches this one (default: this one's interfaces)", {
        cli: "--address <host:port>",
      }),
    },
    run: (input, { call }) => call(input),
    command: {
      examples: ["rig host invite --manage", "rig host invite --address 127.0.0.1:7434"],
      notes: ({ hostId, urls, manage, port, startedListening, loopbackOnly }) => [
        ...(startedListening ? [`This node now listens for peers on port ${port} of all its interfaces.`] : []),
        ...(loopbackOnly
          ? [
              `This node listens on loopback alone, so the address must lead to 127.0.0.1:${port}. To open its interfaces, invite once with no --address.`,
            ]
          : []),
        `Within 15 minutes, paste this on one host that can reach ${urls.map((url) => url.slice("http://".length)).join(" or ")}.${manage ? ` It may then manage ${hostId}.` : ""}`,
      ],
      text: ({ code }) => `rig host join ${code}`,
    },
  }),

  join: verb({
    ...changesTrust,
    rpc: HostRpc.join,
    summary: "Link this host and the one that made an invite, in both directions",
    input: {
      code: required(text("what `rig host invite` printed; - reads it from stdin", { cli: "<code...>" })),
      manage: flag("let the host that invited manage this one"),
    },
    args: ["code"],
    run: async (input, { call }) => {
      const { host, ...outcome } = await call(input);
      return { ...host, ...outcome };
    },
    command: {
      examples: ["rig host join $CODE"],
      progress: "Joining",
      text: ({ alreadyLinked, id, url, status, manage, mayManage }) =>
        [
          `${alreadyLinked ? "Still linked" : "Linked"} to ${id} at ${url}; the link is ${status}.`,
          `This host may ${mayManage ? "" : "not "}manage ${id}, and ${id} may ${manage ? "" : "not "}manage this host.`,
        ].join("\n"),
    },
  }),

  add: verb({
    ...changesTrust,
    rpc: HostRpc.add,
    summary: "Link this host and another with a token, in both directions",
    input: {
      url: required(text("where the other node listens", { cli: "--url <url>" })),
      id: text("a second name for it; its own id is read from it", { cli: "--id <alias>" }),
      token: required(token),
      tokenPointer: text("where the token is kept, as env:NAME or file:PATH, for `rig host doctor`", {
        cli: no("It comes from --bearer-env or --bearer-file."),
      }),
    },
    run: async (input, { call }) => {
      const { host, alreadyLinked } = await call(input);
      return { ...host, alreadyLinked };
    },
    command: {
      examples: [
        "rig host add --url http://build-1:7433 --bearer-env RIG_TOKEN",
        "rig host add --url http://10.0.0.7:7433 --id build --bearer-file ~/.rig-token",
      ],
      progress: "Pairing",
      text: ({ alreadyLinked, id, url, status }) =>
        `${alreadyLinked ? "Still linked" : "Linked"} to ${id} at ${url}; the link is ${status}.`,
    },
  }),

  list: verb({
    ...reads,
    rpc: HostRpc.list,
    summary: "List the linked hosts",
    input: {},
    run: async (_input, { call }) => (await call({ waitMs: FIRST_CONTACT_MS })).hosts,
    command: {
      words: "host ls",
      alias: "list",
      examples: ["rig host ls --json"],
      text: (hosts, { table, paintState, age }) =>
        table(
          hosts,
          [
            ["ID", ({ id, aliases }) => (aliases.length > 0 ? `${id} (${aliases.join(", ")})` : id)],
            ["STATUS", ({ status }) => status, paintState],
            ["VIA", ({ via }) => via],
            ["SEEN", ({ lastSeen }) => age(lastSeen)],
            ["RTT", ({ rttMs }) => rttMs && `${rttMs.toFixed(1)} ms`],
            ["BACKLOG", ({ backlog }) => backlog],
            ["MAY MANAGE", ({ manage }) => (manage ? "yes" : "no")],
            ["URL", ({ url }) => url],
          ],
          "No host is linked. Run `rig host invite` on one, and paste its line on the other.",
        ),
    },
  }),

  id: verb({
    ...reads,
    rpc: NodeRpc.status,
    summary: "Print this host's id",
    input: {},
    run: async (_input, { call }) => {
      const { selfHostId, selfHostIdSource } = await call({});
      return { id: selfHostId, selfHostId, selfHostIdSource };
    },
    command: { examples: ["rig host id"], text: ({ id }) => id },
  }),

  remove: verb({
    ...changesTrust,
    rpc: HostRpc.remove,
    summary: "Cut the link to a host, and forget its key",
    input: { id, force: flag("give up the work that waits for it, and tell each sender") },
    args: ["id"],
    timeoutMs: 3_600_000,
    run: (input, { call }) => call(input),
    command: {
      words: "host rm",
      alias: "remove",
      examples: ["rig host rm build-1"],
      progress: "Removing",
      text: ({ id, abandoned, pairingClosed }, { plural }) =>
        [
          `Removed ${id}.`,
          abandoned > 0 && `Gave up ${plural(abandoned, "waiting record")}; each sender has been told.`,
          pairingClosed &&
            "It may still know this host's token, so no new host can pair until you restart the node with another OPENRIG_AUTH_BEARER_TOKEN.",
        ]
          .filter(Boolean)
          .join("\n"),
    },
  }),

  allow: verb({
    ...changesTrust,
    rpc: HostRpc.allow,
    summary: "Set what a linked host may do here",
    input: {
      id,
      level: required(
        choice(LEVELS, "manage: also start and stop things, and type with --raw; basic: only what any peer may"),
      ),
    },
    args: ["id", "level"],
    run: ({ id, level }, { call }) => call({ id, manage: oneOf("level", level, LEVELS) === "manage" }),
    command: {
      examples: ["rig host allow build-1 manage", "rig host allow build-1 basic"],
      text: ({ id, manage }) => `${id} may ${manage ? "now" : "not"} manage this host.`,
    },
  }),

  doctor: verb({
    ...reads,
    rpc: HostRpc.diagnose,
    summary: "Test the way to a linked host, and say how to mend it",
    input: { id, token },
    args: ["id"],
    run: async (input, { call }) => (await call(input)).checks,
    command: { examples: ["rig host doctor build-1"], progress: "Testing" },
  }),
});
