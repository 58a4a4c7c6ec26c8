import type { Instruments } from "../../platform/metrics/instruments.js";
import type { Moves } from "./moves.js";

export function moveMetrics(make: Instruments, { moves }: { moves: Moves }): void {
  const help = "Moves of seats to or from this host that are under way.";
  make.gauge({ name: "rig_moves", help }, () => moves.context.moves.underWay().length);
}
