import type { Command } from "@commander-js/extra-typings";
import { SEAT_NAME_VARIABLE, SEAT_TOKEN_VARIABLE } from "../../../api/environment.js";
import { RigError } from "../../../api/errors.js";
import type { RigSummary } from "../../../api/gen/rigmesh/v1/seats.js";
import { parseSeat } from "../../../api/names.js";
import type { Column } from "../../../api/printer.js";
import * as seats from "../../../api/verbs/seats.js";
import { shellWords } from "../../../base/shell.js";
import { noteMissingHost } from "../across-hosts.js";
import { addCommands } from "../declared.js";
import { output, paintState, print, table, toJson } from "../output.js";
import { describeSeats, NO_RIGS } from "../seat-table.js";
import { join } from "../terminal.js";
import { allHostsOption, hostOption, rig, verb } from "../verb.js";

const RIG_COLUMNS: Column<RigSummary>[] = [
  ["RIG", (row) => row.name],
  ["STATUS", (row) => row.status, paintState],
  ["RUNNING", (row) => `${row.runningCount}/${row.nodeCount}`],
  ["ATTENTION", (row) => row.attentionCount],
  ["HOST", (row) => row.hosts.join(", ") || row.host],
];

function ownRig(): string | undefined {
  return process.env[SEAT_TOKEN_VARIABLE] ? parseSeat(process.env[SEAT_NAME_VARIABLE] ?? "").rig : undefined;
}

export function register(program: Command): void {
  addCommands(program, seats);

  verb(program, "ps", "List rigs, or their seats", ["rig ps", "rig ps --nodes --rig shop", "rig ps --nodes -A --json"])
    .option("--nodes", "list seats; inside a seat, those of its own rig")
    .option("--rig <name>", "only this rig")
    .option("-A, --all-rigs", "every rig's seats, also inside a seat")
    .addOption(hostOption())
    .addOption(allHostsOption())
    .action(async (options) => {
      const via = { onMissingHost: noteMissingHost };
      if (!options.nodes) {
        const rigs = await seats.rigs.perform(rig, options, via);
        return output(options, rigs, () => table(rigs, RIG_COLUMNS, NO_RIGS));
      }
      const everywhere = options.allRigs || options.host !== undefined || options.allHosts;
      const found = await seats.ps.perform(
        rig,
        { ...options, rig: options.rig ?? (everywhere ? undefined : ownRig()) },
        via,
      );
      output(options, found, () => describeSeats(found));
    });

  verb(program, "attach", "Join a seat's terminal; Ctrl-b d leaves it, and Ctrl-b s picks another", [
    "rig attach dev-main@shop",
    "rig attach shop",
    "rig attach dev-main@shop@build-1",
  ])
    .argument("[target]", "a seat, a rig, a pipeline's file or one of its agents (default: the pipeline here)")
    .addOption(hostOption("the seat or rig is on this linked host"))
    .action(async (target = "", options) => {
      const { attachPipeline } = await import("../pipeline/commands.js");
      if (options.host === undefined && (await attachPipeline(target, options))) return;
      const { sessionName, argv, host } = await seats.attach.perform(rig, { target, targetHost: options.host });
      const command = shellWords(argv);
      if (options.json) return print(toJson({ sessionName, host, command, argv }));
      if (!process.stdin.isTTY) {
        const capture = `rig capture ${sessionName}${host ? ` --host ${host}` : ""}`;
        const hint = `Read the pane with \`${capture}\`, or run this in a terminal: ${command}`;
        throw new RigError("invalid_argument", "Attaching needs a terminal.", hint);
      }
      process.exitCode = await (host
        ? (await import("../remote-terminal.js")).joinRemote(rig.home, sessionName, host)
        : join(argv));
    });
}
