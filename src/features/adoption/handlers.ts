import { AdoptionRpc } from "../../api/services.js";
import { mutex } from "../../base/mutex.js";
import { type Route, route } from "../../platform/grpc/route.js";
import { environment } from "../seats/handlers.js";
import type { Seats } from "../seats/seats.js";
import { adopt } from "./adopt.js";

export function adoptionRoutes({ seats }: { seats: Seats }): Route[] {
  // Or two seats could take one conversation.
  const exclusively = mutex();
  return [
    route(AdoptionRpc.adopt, ({ seat, session, env }, call) => {
      const work = () => adopt(seats, seat, session, environment(env, call));
      return session === undefined ? work() : exclusively(work);
    }),
  ];
}
