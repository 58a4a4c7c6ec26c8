import { USAGE_GROUPS } from "../../api/client/usage.js";
import { oneOf } from "../../api/errors.js";
import { UsageRpc } from "../../api/services.js";
import { type Route, route } from "../../platform/grpc/route.js";
import type { Store } from "../../platform/store/store.js";
import type { Identity } from "../hosts/identity.js";
import type { Usage } from "./usage.js";

export function usageRoutes({ usage, self, store }: { usage: Usage; self: Identity; store: Store }): Route[] {
  return [
    route(UsageRpc.read, async ({ windowMs, by }) => {
      const group = oneOf("way to group usage", by || "seat", USAGE_GROUPS);
      return usage.report(group, store.clock.now() - windowMs, self.id);
    }),
  ];
}
