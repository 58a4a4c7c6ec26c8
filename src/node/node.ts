import { Registry } from "prom-client";
import { RigError } from "../api/errors.js";
import { isLoopback } from "../base/addresses.js";
import type { Log } from "../base/log.js";
import { secretsIn, urlPasswords } from "../base/masker.js";
import { adoptionRoutes } from "../features/adoption/handlers.js";
import { agentRuntimes } from "../features/agents/agents.js";
import { Alerts } from "../features/alerts/alerts.js";
import { Attachments } from "../features/attachments/attachments.js";
import { attachmentRoutes } from "../features/attachments/handlers.js";
import { attachmentRetention } from "../features/attachments/retention.js";
import { chatRetention } from "../features/chat/chatrooms.js";
import { chatRoutes } from "../features/chat/handlers.js";
import { Commits } from "../features/commits/commits.js";
import { commitRetention } from "../features/commits/retention.js";
import { digestRoutes } from "../features/digest/handlers.js";
import { keepTallies } from "../features/digest/tallies.js";
import { eventRoutes } from "../features/events/handlers.js";
import { defineClonedAlert } from "../features/hosts/cloned-alert.js";
import { hostRoutes } from "../features/hosts/handlers.js";
import { seatToken } from "../features/hosts/identity.js";
import { Invites } from "../features/hosts/invites.js";
import { Mesh } from "../features/hosts/mesh.js";
import { jobChecker } from "../features/jobs/check.js";
import { JobStarter } from "../features/jobs/starter.js";
import { workerLogRetention } from "../features/logs/task-log.js";
import { mcpCall } from "../features/mcp/action.js";
import { McpClient } from "../features/mcp/client.js";
import { mcpRoutes } from "../features/mcp/handlers.js";
import { mergeRoutes } from "../features/merges/handlers.js";
import { mergeRetention } from "../features/merges/merge-store.js";
import { Merges } from "../features/merges/merges.js";
import { messageRoutes } from "../features/messages/handlers.js";
import { messageRetention, startMessages } from "../features/messages/messages.js";
import { sendPlainReplies } from "../features/messages/plain-replies.js";
import { messages as messageTable } from "../features/messages/tables.js";
import { moveRoutes } from "../features/moves/handlers.js";
import { Moves } from "../features/moves/moves.js";
import { notifyRoutes } from "../features/notifications/handlers.js";
import { Notifications } from "../features/notifications/notifications.js";
import { outboxRoutes } from "../features/outbox/handlers.js";
import { pipelineRoutes } from "../features/pipelines/handlers.js";
import { Pipelines } from "../features/pipelines/pipelines.js";
import { branchRoutes } from "../features/queue/branch-handlers.js";
import { Branches } from "../features/queue/branches.js";
import { queueRoutes } from "../features/queue/handlers.js";
import { ItemStore } from "../features/queue/item-store.js";
import { itemRetention, Queue } from "../features/queue/queue.js";
import { defineStuckAlerts } from "../features/queue/stuck-alerts.js";
import { items } from "../features/queue/tables.js";
import { agentAction } from "../features/runs/actions/agent.js";
import { basicActions } from "../features/runs/actions/registry.js";
import { Engine } from "../features/runs/engine.js";
import { runRoutes } from "../features/runs/handlers.js";
import { stepKeys } from "../features/runs/reservations.js";
import { runRetention } from "../features/runs/retention.js";
import { SealedItems } from "../features/runs/sealed-items.js";
import { Vault } from "../features/runs/vault.js";
import { scheduleRoutes } from "../features/schedules/handlers.js";
import { Schedules } from "../features/schedules/schedules.js";
import { seatRoutes } from "../features/seats/handlers.js";
import { openSeats } from "../features/seats/seats.js";
import { starterRoutes } from "../features/seats/starter-handlers.js";
import { spanningRoutes } from "../features/spanning/handlers.js";
import { Spanning } from "../features/spanning/spanning.js";
import { stateRoutes } from "../features/state/handlers.js";
import { stateRetention } from "../features/state/lifetime.js";
import { State } from "../features/state/state.js";
import { supervisionRoutes } from "../features/supervision/handlers.js";
import { loadStored } from "../features/supervision/records.js";
import { seatWork } from "../features/supervision/seat-work.js";
import { Supervision } from "../features/supervision/supervision.js";
import { taskRoutes } from "../features/tasks/handlers.js";
import { Terminals } from "../features/terminals/terminals.js";
import { transcriptRoutes } from "../features/transcripts/handlers.js";
import { Transcripts } from "../features/transcripts/transcripts.js";
import { HookEndpoint } from "../features/triggers/endpoint.js";
import { Triggers } from "../features/triggers/triggers.js";
import { enforceBudgets } from "../features/usage/enforce.js";
import { usageRoutes } from "../features/usage/handlers.js";
import { countSteps } from "../features/usage/step-usage.js";
import { usageRetention } from "../features/usage/totals.js";
import { Usage } from "../features/usage/usage.js";
import { viewRoutes } from "../features/views/handlers.js";
import { inboxRoutes } from "../features/views/inbox.js";
import { workerRoutes } from "../features/workers/handlers.js";
import { Workers } from "../features/workers/workers.js";
import { EventLog } from "../platform/store/events.js";
import { Maintenance } from "../platform/store/maintenance.js";
import { Timer } from "../platform/timer/timer.js";
import { agentServers } from "./agent-servers.js";
import { defineAlerts } from "./alerts.js";
import { Declarations } from "./declared/declarations.js";
import { declaredPeers } from "./declared/peers.js";
import { declaredRigs } from "./declared/rigs.js";
import { nodeRoutes } from "./handlers.js";
import { listenLocally } from "./local-listener.js";
import { keepLogSmall } from "./log.js";
import { registerMetrics } from "./metrics/register.js";
import { moveHome } from "./move-home.js";
import { openHost } from "./open-host.js";
import type { Parts } from "./parts.js";
import { Router } from "./router.js";
import { type Settings, saveSettings } from "./settings.js";
import { TcpListener } from "./tcp-listener.js";

/** Registers something to undo when the node stops. The last one registered runs first. */
export type OnStop = (stop: () => void | Promise<void>) => void;

const SERVICES = [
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

/** Wiring only: builds each layer on the ones below it. */
async function assemble(home: string, settings: Settings, log: Log, onStop: OnStop): Promise<Parts> {
  const { store, self } = await openHost(home, settings, log);
  onStop(() => store.close());
  const timer = new Timer(store, log);
  const alerts = await Alerts.load(store, self.id, log);
  onStop(() => alerts.stop());
  const mesh = new Mesh(self, store, log, settings);
  defineClonedAlert(alerts, mesh);
  await mesh.load();
  checkBind(settings, mesh);
  const seats = await openSeats({
    home,
    hostId: self.id,
    store,
    mesh,
    log,
    seatToken: (seat) => seatToken(self, seat),
    agentRuntimes,
    agentServers,
  });
  onStop(() => seats.close());
  const transcripts = new Transcripts(home, seats.registry, seats.tmux, log);
  onStop(() => transcripts.stop());
  const supervised = await loadStored(store);
  const usage = await Usage.load({ home, store, log, timer, alerts, seats });
  onStop(() => usage.stop());
  const attachments = new Attachments(home, store, mesh, alerts, log);
  const commits = new Commits(home, store, mesh);
  const messages = await startMessages(store, mesh, seats.registry, attachments, settings, log);
  onStop(() => messages.stop());
  onStop(async () => seats.registry.abandon());
  onStop(sendPlainReplies(home, store, messages.messageStore, log));
  seats.registry.on("prompt", (seat) => messages.guard.resetForPerson(seat));
  const queue = new Queue(store, new ItemStore(mesh, seats.registry, messages, commits), timer, log);
  onStop(() => queue.stop());
  const { itemStore } = queue;
  const stuck = defineStuckAlerts(alerts, itemStore, timer);
  onStop(stuck.stop);
  const supervision = new Supervision({ store, timer, log, alerts, seats, itemStore, stuck }, supervised);
  onStop(() => supervision.stop());
  usage.follow(itemStore);
  enforceBudgets(usage.budgets, supervision, seats, log);
  const workers = new Workers(store, queue, timer);
  onStop(() => workers.stop());
  const state = new State(store, timer);
  onStop(() => state.stop());
  state.reserve(stepKeys);
  const mcp = new McpClient(home, state, store.clock, log);
  onStop(() => mcp.stop());
  const vault = new Vault(home);
  const engine = new Engine(store, basicActions(), vault, timer, log);
  engine.actions.set("agent", agentAction(engine, queue.itemStore));
  onStop(() => engine.stop());
  countSteps(engine, usage.usageStore);
  engine.actions.set("mcp_call", mcpCall(mcp, seats.registry));
  const pipelines = new Pipelines(engine, seats.tmux, home);
  const { failures, send } = defineAlerts({ alerts, log, seats, itemStore, engine, pipelines }, onStop);
  onStop(keepTallies(store, itemStore, log));
  const merges = new Merges({ home, store, log, alerts, seats, itemStore, engine, supervision });
  onStop(() => merges.stop());
  await merges.load();
  const starter = new JobStarter(engine, itemStore);
  const spanning = new Spanning({
    ...{ home, store, log, alerts, mesh, seats, commits, messageStore: messages.messageStore },
    ...{ work: seatWork(supervision.parts), jobs: jobChecker(starter) },
  });
  const schedules = new Schedules({ store, timer, log, alerts, seats, starter });
  const triggers = new Triggers({ store, log, alerts, seats, starter });
  const moves = await Moves.load({
    ...spanning.parts,
    timer,
    itemStore,
    supervision,
    spanning,
    merges,
    moveHome: moveHome(mesh),
  });
  const events = new EventLog(store);
  const secrets = (): string[] => [
    ...secretsIn(process.env),
    ...seats.registry.all().flatMap(({ name }) => secretsIn(seats.registry.requireSeat(name).plan.env)),
    ...urlPasswords(settings.databaseUrl ?? ""),
  ];
  const notifications = new Notifications({ home, alerts, events, mesh, timer, vault, log, secrets });
  const retention = {
    retentions: [
      failures.retention,
      runRetention,
      mergeRetention,
      itemRetention,
      workerLogRetention,
      messageRetention,
      attachmentRetention(attachments.files, { message: messageTable.key, item: items.id }, log),
      commitRetention(commits, store, items.id, log),
      chatRetention,
      stateRetention,
      usageRetention,
    ],
    retentionDays: settings.retentionDays,
    archiveDays: settings.archiveDays,
    deduplicating: {
      tables: ["items", "messages"],
      peersSeenAt: () => Math.min(...mesh.registry.all().map(({ id }) => mesh.link(id).lastSeenAt ?? 0)),
    },
  };
  const maintenance = new Maintenance(store, retention, timer, log);
  onStop(() => maintenance.stop());
  return {
    home,
    log,
    settings,
    self,
    store,
    events,
    alerts,
    notifications,
    metrics: new Registry(),
    declared: new Declarations(log),
    mesh,
    attachments,
    commits,
    branches: new Branches(store, itemStore, seats.registry),
    seats,
    terminals: new Terminals(mesh, seats),
    spanning,
    transcripts,
    usage,
    failures,
    send,
    pipelines,
    messages,
    state,
    mcp,
    queue,
    workers,
    supervision,
    engine,
    merges,
    moves,
    starter,
    schedules,
    triggers,
    hooks: new HookEndpoint(triggers, store.clock),
  };
}

function checkBind({ host, pairingKey }: Settings, mesh: Mesh): void {
  if (isLoopback(host) || pairingKey || mesh.registry.all().length > 0) return;
  throw new RigError(
    "unsafe_bind",
    `The node will not listen on ${host} with no token and no linked host.`,
    "Set OPENRIG_AUTH_BEARER_TOKEN to 16 characters or more, or keep the default of 127.0.0.1.",
  );
}

/** What belongs to one start, and is not saved. */
export interface Start {
  restoreRigs: boolean;
}

/** Resolves once the node serves. */
export async function startNode(
  home: string,
  settings: Settings,
  log: Log,
  onStop: OnStop,
  start: Start,
): Promise<void> {
  const parts = await assemble(home, settings, log, onStop);
  const { self, mesh, seats } = parts;
  const sealedItems = new SealedItems(parts.engine, parts.queue.itemStore);
  await sealedItems.load();
  const tcp = new TcpListener(parts);
  const invites = new Invites(home, mesh, parts.store.clock, settings, () => tcp.openToPeers());
  const router = new Router(
    sealedItems.wrap([...hostRoutes(parts, invites), ...SERVICES.flatMap((routes) => routes(parts))]),
    mesh,
    log,
    registerMetrics(parts),
  );

  await parts.attachments.start();
  await tcp.listen(() => mesh.registry.all().length > 0 || invites.open > 0);
  onStop(() => tcp.close());
  mesh.start({
    serve: (invocation, abort, peer) => router.serve(invocation, abort, peer),
    seatNames: () => seats.registry.all().map(({ name }) => name),
  });
  seats.registry.on("change", () => mesh.seatsChanged());
  onStop(() => mesh.stop());
  saveSettings(home, { ...settings, selfHostId: self.id });
  onStop(keepLogSmall(home, log));
  parts.engine.start();
  onStop(() => parts.attachments.stop());
  parts.alerts.start();
  onStop(() => parts.notifications.stop());
  await parts.notifications.start();
  parts.supervision.start();
  parts.spanning.start();
  onStop(() => parts.spanning.stop());
  parts.moves.start();
  onStop(() => parts.moves.stop());
  parts.triggers.start();
  parts.schedules.start();
  onStop(() => parts.schedules.stop());
  onStop(await listenLocally(parts, router));
  parts.declared.start([...declaredPeers(parts), ...declaredRigs(parts, start.restoreRigs)]);
  onStop(() => parts.declared.stop());
  log.info({ selfHostId: self.id, host: settings.host, port: settings.port, pid: process.pid }, "the node is serving");
}
