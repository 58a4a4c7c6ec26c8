import { formatUsd } from "../../api/client/usage.js";
import type { SeatSummary } from "../../api/gen/rigmesh/v1/seats.js";
import type { Column } from "../../api/printer.js";
import { visible } from "../../base/visible.js";
import { age, paintState, table } from "./output.js";

export const NO_RIGS = "No rigs. Start one with `rig up FILE`.";

const SEAT_COLUMNS: Column<SeatSummary>[] = [
  ["SEAT", (row) => row.canonicalSessionName],
  ["RUNTIME", (row) => row.runtime],
  ["STATUS", (row) => row.sessionStatus, paintState],
  ["ACTIVITY", (row) => row.agentActivity?.state, paintState],
  ["FOR", ({ stateSince }) => stateSince && age(stateSince)],
  ["ITEM", ({ heldItems: [first, ...more] }) => first && `${first}${more.length > 0 ? ` +${more.length}` : ""}`],
  ["WORK", (row) => row.pendingWorkCount],
  ["CONTEXT", ({ contextPercent }) => (contextPercent === undefined ? undefined : `${contextPercent}%`)],
  ["TODAY", ({ costTodayUsd }) => (costTodayUsd === undefined ? undefined : formatUsd(costTodayUsd))],
  ["HOST", (row) => row.host],
];

function conditionLine({ canonicalSessionName: name, agentActivity }: SeatSummary): string[] {
  const { state, until, detail } = agentActivity ?? {};
  if (state === "limited") return [`${name} is at its usage limit, ${until ? `until ${until}` : "with no known end"}.`];
  return state === "failing" && detail ? [visible(`${name}: ${detail}`)] : [];
}

export function describeSeats(seats: SeatSummary[]): string {
  const attach = seats.find((seat) => seat.attachCommand)?.attachCommand;
  return [
    table(seats, SEAT_COLUMNS, NO_RIGS),
    ...seats.flatMap((seat) => (seat.attention ? visible(seat.attention) : conditionLine(seat))),
    ...(attach ? [`Attach with \`rig attach SEAT\`, or: ${attach}`] : []),
  ].join("\n");
}
