import { adoptionRoutes } from "../features/adoption/handlers.js";
import { attachmentRoutes } from "../features/attachments/handlers.js";
import { chatRoutes } from "../features/chat/handlers.js";
import { digestRoutes } from "../features/digest/handlers.js";
import { eventRoutes } from "../features/events/handlers.js";
import { mcpRoutes } from "../features/mcp/handlers.js";
import { mergeRoutes } from "../features/merges/handlers.js";
import { messageRoutes } from "../features/messages/handlers.js";
import { moveRoutes } from "../features/moves/handlers.js";
import { notifyRoutes } from "../features/notifications/handlers.js";
import { outboxRoutes } from "../features/outbox/handlers.js";
import { pipelineRoutes } from "../features/pipelines/handlers.js";
import { branchRoutes } from "../features/queue/branch-handlers.js";
import { queueRoutes } from "../features/queue/handlers.js";
import { runRoutes } from "../features/runs/handlers.js";
import { scheduleRoutes } from "../features/schedules/handlers.js";
import { seatRoutes } from "../features/seats/handlers.js";
import { starterRoutes } from "../features/seats/starter-handlers.js";
import { spanningRoutes } from "../features/spanning/handlers.js";
import { stateRoutes } from "../features/state/handlers.js";
import { supervisionRoutes } from "../features/supervision/handlers.js";
import { taskRoutes } from "../features/tasks/handlers.js";
import { transcriptRoutes } from "../features/transcripts/handlers.js";
import { usageRoutes } from "../features/usage/handlers.js";
import { viewRoutes } from "../features/views/handlers.js";
import { inboxRoutes } from "../features/views/inbox.js";
import { workerRoutes } from "../features/workers/handlers.js";
import { nodeRoutes } from "./handlers.js";
import type { Parts } from "./parts.js";

/** What makes each feature's routes. */
export const SERVICES = [
  nodeRoutes,
  eventRoutes,
  ({ seats, spanning }: Parts) => seatRoutes(seats, spanning.parts.work, spanning.parts.jobs),
  ({ spanning, usage }: Parts) => spanningRoutes(spanning, (seat) => usage.glance(seat)),
  mergeRoutes,
  moveRoutes,
  adoptionRoutes,
  scheduleRoutes,
  usageRoutes,
  supervisionRoutes,
  pipelineRoutes,
  attachmentRoutes,
  messageRoutes,
  chatRoutes,
  starterRoutes,
  ({ terminals }: Parts) => terminals.routes(),
  transcriptRoutes,
  viewRoutes,
  stateRoutes,
  mcpRoutes,
  taskRoutes,
  outboxRoutes,
  inboxRoutes,
  notifyRoutes,
  digestRoutes,
  queueRoutes,
  branchRoutes,
  workerRoutes,
  ({ engine, pipelines }: Parts) => runRoutes(engine, (run, resume) => pipelines.unlessReplaced(run, resume)),
];
