import type { Caller } from "../../api/caller.js";
import { checkSeen } from "../../api/seen.js";
import type { SeatMonitor } from "./seat-monitor.js";

/** Changes with each launch, and with each change of state. */
export function seatVersion(monitor: SeatMonitor, name: string): string {
  const { launchId, since } = monitor.stateOf(name) ?? {};
  return `${launchId} ${since}`;
}

export async function checkSeatSeen(monitor: SeatMonitor, name: string, caller: Caller): Promise<void> {
  if (!caller.seen) return;
  await monitor.catchUp([name]);
  checkSeen(caller, name, seatVersion(monitor, name));
}
