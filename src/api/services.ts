import { BackupServiceDefinition } from "./gen/rigmesh/v1/backup.js";
import { ChatServiceDefinition } from "./gen/rigmesh/v1/chat.js";
import { EventServiceDefinition } from "./gen/rigmesh/v1/events.js";
import { HostServiceDefinition } from "./gen/rigmesh/v1/hosts.js";
import { McpServiceDefinition } from "./gen/rigmesh/v1/mcp.js";
import {
  InboxServiceDefinition,
  MessageServiceDefinition,
  OutboxServiceDefinition,
} from "./gen/rigmesh/v1/messages.js";
import { NodeServiceDefinition } from "./gen/rigmesh/v1/node.js";
import { PipelineServiceDefinition } from "./gen/rigmesh/v1/pipelines.js";
import { QueueServiceDefinition } from "./gen/rigmesh/v1/queue.js";
import { RunServiceDefinition } from "./gen/rigmesh/v1/runs.js";
import { SeatServiceDefinition } from "./gen/rigmesh/v1/seats.js";
import { StarterServiceDefinition } from "./gen/rigmesh/v1/starters.js";
import { StateServiceDefinition } from "./gen/rigmesh/v1/state.js";
import { TaskServiceDefinition } from "./gen/rigmesh/v1/tasks.js";
import { TranscriptServiceDefinition } from "./gen/rigmesh/v1/transcripts.js";
import { ViewServiceDefinition } from "./gen/rigmesh/v1/views.js";
import { WorkerServiceDefinition } from "./gen/rigmesh/v1/workers.js";
import { methodsOf } from "./rpc.js";

export const EventRpc = methodsOf(EventServiceDefinition);
export const PipelineRpc = methodsOf(PipelineServiceDefinition);
export const NodeRpc = methodsOf(NodeServiceDefinition);
export const SeatRpc = methodsOf(SeatServiceDefinition);
export const HostRpc = methodsOf(HostServiceDefinition);
export const MessageRpc = methodsOf(MessageServiceDefinition);
export const OutboxRpc = methodsOf(OutboxServiceDefinition);
export const InboxRpc = methodsOf(InboxServiceDefinition);
export const QueueRpc = methodsOf(QueueServiceDefinition);
export const WorkerRpc = methodsOf(WorkerServiceDefinition);
export const BackupRpc = methodsOf(BackupServiceDefinition);
export const StateRpc = methodsOf(StateServiceDefinition);
export const McpRpc = methodsOf(McpServiceDefinition);
export const ViewRpc = methodsOf(ViewServiceDefinition);
export const TaskRpc = methodsOf(TaskServiceDefinition);
export const StarterRpc = methodsOf(StarterServiceDefinition);
export const TranscriptRpc = methodsOf(TranscriptServiceDefinition);
export const ChatRpc = methodsOf(ChatServiceDefinition);
export const RunRpc = methodsOf(RunServiceDefinition);
