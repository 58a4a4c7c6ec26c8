import type { Log } from "../../base/log.js";
import type { Seats } from "../seats/seats.js";
import type { Supervision } from "../supervision/supervision.js";
import type { Budgets } from "./budgets.js";

/** Holds the messages of a seat that has reached a budget, and ends each turn that it is found in, whoever began it. */
export function enforceBudgets(budgets: Budgets, supervision: Supervision, seats: Seats, log: Log): void {
  const { registry, monitor } = seats;
  const pausing = new Set<string>();

  function pauseIfHeld(seat: string): void {
    if (pausing.has(seat) || !budgets.holdOn(seat)) return;
    pausing.add(seat);
    supervision
      .pause(seat, "budget")
      .catch((err) => log.warn({ err, seat }, "a seat over its budget could not be interrupted"))
      .finally(() => pausing.delete(seat));
  }

  supervision.holds.push(({ plan }) => budgets.holdOn(plan.name));
  budgets.on("change", (seat) => {
    registry.gateChanged(seat);
    supervision.recheck(seat);
    pauseIfHeld(seat);
  });
  monitor.on("change", (seat) => monitor.stateOf(seat)?.activity === "running" && pauseIfHeld(seat));
  for (const { name } of registry.all()) pauseIfHeld(name);
}
