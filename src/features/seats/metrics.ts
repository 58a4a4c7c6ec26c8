import type { Instruments, Reading } from "../../platform/metrics/instruments.js";
import type { Seats } from "./seats.js";

const STATES = ["starting", "running", "needs_input", "exited", "stopped"];

export function seatMetrics(make: Instruments, { seats }: { seats: Seats }): void {
  make.gauge({ name: "rig_seats", help: "Seats of this host; each is in one state.", label: "state" }, async () => {
    const states = (await seats.overview.seats(undefined, () => 0)).map(({ sessionStatus, agentActivity }) =>
      agentActivity?.state === "needs_input" ? "needs_input" : sessionStatus,
    );
    return STATES.map((state): Reading => [state, states.filter((found) => found === state).length]);
  });
}
