import type { Method } from "./rpc.js";
import {
  AttachmentRpc,
  CommitRpc,
  EventRpc,
  HostRpc,
  MergeRpc,
  MessageRpc,
  MoveRpc,
  NodeRpc,
  NotifyRpc,
  PartRpc,
  PipelineRpc,
  PoolRpc,
  QueueRpc,
  RunRpc,
  TerminalRpc,
  UsageRpc,
  ViewRpc,
  WorkerRpc,
} from "./services.js";
import { type Access, verbsIn } from "./verb.js";
import * as VERBS from "./verbs/index.js";

/** Calls that are no verb of their own, each with the reason. */
export const INTERNAL_CALLS: Array<[why: string, access: Access, calls: Method[]]> = [
  [
    "`rig daemon` and `rig doctor` look after the node with them.",
    "local",
    [NodeRpc.compareSettings, NodeRpc.checkDatabase, NodeRpc.stop],
  ],
  ["They are streams that carry what other calls give.", "local", [NodeRpc.pipe, EventRpc.watch]],
  ["`rig attach` and the page show a terminal with it. Peers open a byte stream.", "local", [TerminalRpc.open]],
  ["The commands that rigs and pipelines share choose by it.", "local", [PipelineRpc.identify]],
  [
    "The verbs that have `attach` and `branch` take their files and commits with them.",
    "local",
    [AttachmentRpc.take, CommitRpc.take],
  ],
  ["`--from-file` and the library's `createMany` send their creates in it.", "local", [QueueRpc.createMany]],
  ["The library's `work` is made of them.", "local", Object.values(WorkerRpc)],
  ["`allHosts` finds with it which hosts answer.", "peer", [HostRpc.ping]],
  ["`rig up` introduces a rig's hosts to each other with it.", "manage", [HostRpc.introduce]],
  [
    "A rig's hosts check and start their parts with them. Each needs `manage`, or the rig's home.",
    "peer",
    Object.values(PartRpc),
  ],
  ["An introduction passes on what it gives.", "peer", [HostRpc.addresses]],
  ["The host of an `agent` step's item opens its body with it.", "peer", [RunRpc.itemSecrets]],
  ["A notifier's host follows its peers' alerts with them.", "peer", [NotifyRpc.watchAlerts, NotifyRpc.readAlerts]],
  ["The hosts of a pool's replicas take its items from its home with them.", "peer", Object.values(PoolRpc)],
  ["`rig merge pull` asks the rig's home with it.", "peer", [MergeRpc.tip]],
  ["It decides whether a seat gets the tool `rig_merge`.", "local", [MergeRpc.hasQueue]],
  [
    "The hosts of a move agree on it with them, and each checks who may.",
    "peer",
    [MoveRpc.expect, MoveRpc.depart, MoveRpc.stage],
  ],
  [
    "They feed the page's views.",
    "peer",
    [...Object.values(ViewRpc), MessageRpc.history, UsageRpc.history, MergeRpc.show, MergeRpc.diff],
  ],
];

const ACCESS = new Map<Method, Access>([
  ...INTERNAL_CALLS.flatMap(([, access, calls]) => calls.map((call) => [call, access] as const)),
  ...verbsIn(VERBS).map(({ verb }) => [verb.rpc, verb.access] as const),
]);

/** A call that nothing declares is denied to every peer. */
export function accessOf(method: Method): Access {
  return ACCESS.get(method) ?? "local";
}
