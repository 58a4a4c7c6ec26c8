import type { Command } from "@commander-js/extra-typings";
import { SEAT_NAME_VARIABLE, SEAT_TOKEN_VARIABLE } from "../../../api/environment.js";
import type { RigSummary, SeatEdge } from "../../../api/gen/rigmesh/v1/seats.js";
import { parseSeat } from "../../../api/names.js";
import { SeatRpc } from "../../../api/services.js";
import { fromHosts } from "../across-hosts.js";
import { type Column, fields, output, paintState, table } from "../output.js";
import { describeSeats, NO_RIGS } from "../seat-table.js";
import { allHostsOption, hostOption, rig, verb } from "../verb.js";

const RIG_COLUMNS: Column<RigSummary>[] = [
  ["RIG", (row) => row.name],
  ["STATUS", (row) => row.status, paintState],
  ["RUNNING", (row) => `${row.runningCount}/${row.nodeCount}`],
  ["ATTENTION", (row) => row.attentionCount],
  ["HOST", (row) => row.host],
];

function ownRig(): string | undefined {
  return process.env[SEAT_TOKEN_VARIABLE] ? parseSeat(process.env[SEAT_NAME_VARIABLE] ?? "").rig : undefined;
}

export function register(program: Command): void {
  verb(program, "ps", "List rigs, or their seats", ["rig ps", "rig ps --nodes --rig shop", "rig ps --nodes -A --json"])
    .option("--nodes", "list seats; inside a seat, those of its own rig")
    .option("--rig <name>", "only this rig")
    .option("-A, --all-rigs", "every rig's seats, also inside a seat")
    .addOption(hostOption())
    .addOption(allHostsOption())
    .action(async (options) => {
      const elsewhere = options.host !== undefined || options.allHosts;
      // A rig need not be on every host, so with --all-hosts its name filters rather than having to exist.
      const only = options.allHosts ? undefined : options.rig;
      const wanted = (name: string): boolean => options.rig === undefined || name === options.rig;
      if (options.nodes) {
        const request = { rig: only ?? (options.allRigs || elsewhere ? undefined : ownRig()) };
        const answers = await fromHosts(options, (host) => rig.call(SeatRpc.listSeats, request, { host }));
        const seats = answers.flatMap((answer) => answer.seats).filter((seat) => wanted(seat.rigName));
        output(options, seats, () => describeSeats(seats));
      } else {
        const answers = await fromHosts(options, (host) => rig.call(SeatRpc.listRigs, { rig: only }, { host }));
        const rigs = answers.flatMap((answer) => answer.rigs).filter(({ name }) => wanted(name));
        output(options, rigs, () => table(rigs, RIG_COLUMNS, NO_RIGS));
      }
    });

  verb(program, "whoami", "Show this seat, its peers and its edges", ["rig whoami --json"]).action(async (options) => {
    const me = await rig.call(SeatRpc.whoami, {});
    const edges = (list: SeatEdge[] = [], end: "from" | "to"): string =>
      list.map((edge) => `${edge[end]?.sessionName} (${edge.kind})`).join(", ");
    output(options, me, () =>
      fields({
        Seat: me.identity?.sessionName,
        Rig: me.identity?.rigName,
        Member: me.identity?.logicalId,
        Runtime: me.identity?.runtime,
        Peers: me.peers.map((peer) => peer.sessionName).join(", "),
        "Edges to": edges(me.edges?.outgoing, "to"),
        "Edges from": edges(me.edges?.incoming, "from"),
      }),
    );
  });
}
