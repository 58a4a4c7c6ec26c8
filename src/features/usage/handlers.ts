import { USAGE_GROUPS } from "../../api/client/usage.js";
import { oneOf } from "../../api/errors.js";
import { checkId } from "../../api/names.js";
import { UsageRpc } from "../../api/services.js";
import { type Route, route } from "../../platform/grpc/route.js";
import type { Store } from "../../platform/store/store.js";
import { historyOf } from "./history.js";
import type { Usage } from "./usage.js";

export function usageRoutes({ usage, store }: { usage: Usage; store: Store }): Route[] {
  return [
    route(UsageRpc.read, async ({ windowMs, by, rigs }) => {
      const group = oneOf("way to group usage", by || "seat", USAGE_GROUPS);
      return usage.report(group, store.clock.now() - windowMs, rigs.map(checkId));
    }),
    route(UsageRpc.history, async (request) => ({
      periods: await historyOf(store, request),
      budgets: [...usage.budgets.limits.values()].flat(),
    })),
  ];
}
