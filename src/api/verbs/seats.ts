import { visible } from "../../base/visible.js";
import { fromHosts } from "../client/hosts.js";
import { readTranscript } from "../client/transcript.js";
import { allHosts, flag, host, integer, no, required, seat, text } from "../fields.js";
import type { SeatEdge } from "../gen/rigmesh/v1/seats.js";
import { SeatRpc, SupervisionRpc, TranscriptRpc } from "../services.js";
import { verb } from "../verb.js";
import { FOR_PEOPLE } from "./common.js";

const MOST_LINES = 2 ** 32 - 1;
const ANY_NUMBER = Number.MAX_SAFE_INTEGER;

/** A rig need not be on every host, so with `allHosts` its name filters rather than having to exist. */
const scope = { rig: text("only this rig", { cli: "--rig <name>", tool: "" }), host, allHosts };

export const ps = verb({
  rpc: SeatRpc.listSeats,
  access: "peer",
  effect: "reads",
  summary: "List seats",
  input: scope,
  run: async ({ rig, host, allHosts }, { call, client, options }) => {
    const request = { rig: allHosts ? undefined : rig, wholeRigs: !allHosts && host === undefined };
    const answers = await fromHosts(client, allHosts, options, (via) => call(request, via));
    return answers.flatMap(({ seats }) => seats).filter(({ rigName }) => rig === undefined || rigName === rig);
  },
  tool: {
    description: "List seats: whether each is running, busy or needs a person, and its waiting work.",
    answer: (seats) => seats.map(({ attachCommand: _forPeople, ...seat }) => seat),
  },
  command: {},
});

export const rigs = verb({
  rpc: SeatRpc.listRigs,
  access: "peer",
  effect: "reads",
  summary: "List rigs",
  input: scope,
  run: async ({ rig, host, allHosts }, { call, client, options }) => {
    const request = { rig: allHosts ? undefined : rig, wholeRigs: !allHosts && host === undefined };
    const answers = await fromHosts(client, allHosts, options, (via) => call(request, via));
    return answers.flatMap(({ rigs }) => rigs).filter(({ name }) => rig === undefined || name === rig);
  },
  tool: no("rig_ps names each seat's rig."),
  command: { words: "ps" },
});

function edgesText(edges: SeatEdge[] = [], end: "from" | "to"): string {
  return edges.map((edge) => `${edge[end]?.sessionName} (${edge.kind})`).join(", ");
}

export const whoami = verb({
  rpc: SeatRpc.whoami,
  access: "local",
  effect: "reads",
  summary: "Show this seat, its items, its peers and its edges",
  input: {},
  run: (input, { call }) => call(input),
  tool: { description: "Your seat, the items you hold, the others of your rig, and how you relate to them." },
  command: {
    examples: ["rig whoami --json"],
    text: ({ identity, peers, edges, heldItems }, { fields }) =>
      fields({
        Seat: identity?.sessionName,
        Rig: identity?.rigName,
        Member: identity?.logicalId,
        Runtime: identity?.runtime,
        Holds: heldItems.join(", "),
        Peers: peers
          .map(({ sessionName, host }) =>
            peers.some((peer) => peer.host !== identity?.host) ? `${sessionName} (${host})` : sessionName,
          )
          .join(", "),
        "Edges to": edgesText(edges?.outgoing, "to"),
        "Edges from": edgesText(edges?.incoming, "from"),
      }),
  },
});

export const interrupt = verb({
  rpc: SupervisionRpc.interrupt,
  access: "manage",
  effect: "writes",
  summary: "End an agent's turn and the command that it runs",
  input: { seat, text: text("the next thing that it reads"), host },
  args: ["seat", "text"],
  run: (input, { call }) => call(input),
  tool: FOR_PEOPLE,
  command: {
    examples: ['rig interrupt dev-main@shop "Leave the tests; fix the login first."'],
    text: ({ sessionName, interrupted }) => `${sessionName} ${interrupted ? "was interrupted" : "was idle"}.`,
  },
  page: true,
});

export const capture = verb({
  rpc: SeatRpc.capture,
  access: "peer",
  effect: "reads",
  summary: "Print a seat's pane, with wrapped lines joined",
  input: {
    seat,
    lines: integer("how many of the last lines (default: 50)", {
      max: ANY_NUMBER,
      tool: { help: "", default: 50, max: 10_000 },
    }),
    host,
  },
  args: ["seat"],
  run: ({ seat, lines }, { call }) => call({ seat, lines: lines && Math.min(lines, MOST_LINES) }),
  tool: { description: "Read the last lines of a seat's terminal, without disturbing it." },
  command: {
    examples: ["rig capture dev-main@shop", "rig capture dev-main@shop@build-1 --lines 200"],
    text: ({ content }) => visible(content),
  },
});

export const transcript = verb({
  rpc: TranscriptRpc.read,
  access: "peer",
  effect: "reads",
  summary: "Print an agent's conversation, or all that another seat has shown; also after it stopped",
  input: {
    seat,
    tail: integer("only the last lines, or the last matches", { max: ANY_NUMBER }),
    grep: text("only lines that match this regular expression", { cli: "--grep <pattern>" }),
    entries: flag("also give each prompt, answer, tool call and result as data; --tail and --grep then pick entries"),
    before: text("go on from this `earlier` of an answer", { cli: "--before <place>" }),
    screen: flag("what an agent's pane has shown, in place of its conversation"),
    host,
  },
  args: ["seat"],
  run: ({ seat, screen, ...query }, { call }) => readTranscript((page) => call({ seat, screen, ...page }), query),
  tool: no("A transcript can fill an agent's context; rig_capture gives its end."),
  command: {
    examples: ["rig transcript dev-main@shop --tail 200", "rig transcript dev-main@shop@build-1 --grep 'FAIL|Error'"],
    notes: ({ earlier }, { entries }) =>
      earlier && !entries ? [`This is its end. For what came before, add --before '${earlier}'.`] : [],
    text: ({ content }) => visible(content),
  },
});

export const attach = verb({
  rpc: SeatRpc.attach,
  access: "local",
  effect: "reads",
  summary: "Give the command that joins a seat's terminal",
  input: {
    target: required(text("a seat or a rig")),
    targetHost: text("the linked host that it is on", { cli: "--host <id>" }),
  },
  args: ["target"],
  run: (input, { call }) => call(input),
  tool: FOR_PEOPLE,
  command: {},
});
