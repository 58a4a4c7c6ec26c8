import type { Instruments, Reading } from "../../platform/metrics/instruments.js";
import type { Seats } from "./seats.js";

const STATES = ["starting", "running", "needs_input", "limited", "failing", "exited", "stopped"];

export function seatMetrics(make: Instruments, { seats }: { seats: Seats }): void {
  make.gauge({ name: "rig_seats", help: "Seats of this host; each is in one state.", label: "state" }, async () => {
    const states = (await seats.overview.seats(undefined)).map(({ sessionStatus, agentActivity }) =>
      agentActivity && STATES.includes(agentActivity.state) ? agentActivity.state : sessionStatus,
    );
    return STATES.map((state): Reading => [state, states.filter((found) => found === state).length]);
  });
}
