import { StarterRpc } from "../../api/services.js";
import { type Route, route } from "../../platform/grpc/route.js";
import { describeStarter, starterNames } from "./starters.js";

export function starterRoutes(): Route[] {
  return [
    route(StarterRpc.list, ({ name }) => ({
      starters: (name === undefined ? starterNames() : [name]).map(describeStarter),
    })),
  ];
}
