import { oneOf } from "../../api/errors.js";
import { LOG_KINDS } from "../../api/runs.js";
import { TaskRpc } from "../../api/services.js";
import { type Route, route } from "../../platform/grpc/route.js";
import type { Store } from "../../platform/store/store.js";
import type { Identity } from "../hosts/identity.js";
import { readTaskLog } from "../logs/task-log.js";
import type { Queue } from "../queue/queue.js";
import { runBacklog } from "../runs/backlog.js";
import type { Engine } from "../runs/engine.js";
import { checkTaskId } from "../state/checks.js";
import { readFigures } from "./stats.js";

interface Dependencies {
  store: Store;
  self: Identity;
  engine: Engine;
  queue: Queue;
}

export function taskRoutes({ store, self, engine: { activeRuns }, queue: { itemStore } }: Dependencies): Route[] {
  return [
    route(TaskRpc.stats, async ({ windowMs }) => ({
      host: self.id,
      ...(await readFigures(store.db, activeRuns, self.id, store.clock.now() - windowMs)),
      backlog: {
        ...runBacklog(activeRuns),
        itemsPending: itemStore.counts.count("pending"),
        itemsInProgress: itemStore.counts.count("in-progress"),
        itemsBlocked: itemStore.counts.count("blocked"),
      },
    })),
    route(TaskRpc.readLog, async ({ task, kind, after = 0 }) => {
      checkTaskId(task);
      const { rows, next } = await readTaskLog(store.db, oneOf("kind of log", kind, LOG_KINDS), task, after);
      return { host: self.id, entries: rows, next };
    }),
  ];
}
