import { Registry } from "prom-client";
import { RigError } from "../api/errors.js";
import { isLoopback } from "../base/addresses.js";
import type { Log } from "../base/log.js";
import { secretsIn, urlPasswords } from "../base/masker.js";
import { agentRuntimes } from "../features/agents/agents.js";
import { shareTrust } from "../features/agents/claude/shared-trust.js";
import { Alerts } from "../features/alerts/alerts.js";
import { Attachments } from "../features/attachments/attachments.js";
import { attachmentRetention } from "../features/attachments/retention.js";
import { chatRetention } from "../features/chat/chatrooms.js";
import { Commits } from "../features/commits/commits.js";
import { commitRetention } from "../features/commits/retention.js";
import { tallySums } from "../features/digest/tallies.js";
import { defineClonedAlert } from "../features/hosts/cloned-alert.js";
import { seatToken } from "../features/hosts/identity.js";
import { Mesh } from "../features/hosts/mesh.js";
import { jobChecker } from "../features/jobs/check.js";
import { JobStarter } from "../features/jobs/starter.js";
import { workerLogRetention } from "../features/logs/task-log.js";
import { mcpCall } from "../features/mcp/action.js";
import { McpClient } from "../features/mcp/client.js";
import { mergeRetention } from "../features/merges/merge-store.js";
import { Merges } from "../features/merges/merges.js";
import { messageRetention, startMessages } from "../features/messages/messages.js";
import { sendPlainReplies } from "../features/messages/plain-replies.js";
import { messages as messageTable } from "../features/messages/tables.js";
import { Moves } from "../features/moves/moves.js";
import { Notifications } from "../features/notifications/notifications.js";
import { Pipelines } from "../features/pipelines/pipelines.js";
import { Branches } from "../features/queue/branches.js";
import { ItemStore } from "../features/queue/item-store.js";
import { itemRetention, Queue } from "../features/queue/queue.js";
import { defineStuckAlerts } from "../features/queue/stuck-alerts.js";
import { items } from "../features/queue/tables.js";
import { agentAction } from "../features/runs/actions/agent.js";
import { basicActions } from "../features/runs/actions/registry.js";
import { Engine } from "../features/runs/engine.js";
import { stepKeys } from "../features/runs/reservations.js";
import { runRetention } from "../features/runs/retention.js";
import { Vault } from "../features/runs/vault.js";
import { Schedules } from "../features/schedules/schedules.js";
import { openSeats } from "../features/seats/seats.js";
import { Spanning } from "../features/spanning/spanning.js";
import { stateRetention } from "../features/state/lifetime.js";
import { State } from "../features/state/state.js";
import { loadStored } from "../features/supervision/records.js";
import { seatWork } from "../features/supervision/seat-work.js";
import { Supervision } from "../features/supervision/supervision.js";
import { itemSums } from "../features/tasks/item-totals.js";
import { dropRunSums, RUN_SUMS } from "../features/tasks/run-totals.js";
import { Terminals } from "../features/terminals/terminals.js";
import { Transcripts } from "../features/transcripts/transcripts.js";
import { HookEndpoint } from "../features/triggers/endpoint.js";
import { Triggers } from "../features/triggers/triggers.js";
import { enforceBudgets } from "../features/usage/enforce.js";
import { countSteps } from "../features/usage/step-usage.js";
import { usageRetention } from "../features/usage/totals.js";
import { Usage } from "../features/usage/usage.js";
import { Workers } from "../features/workers/workers.js";
import { EventLog } from "../platform/store/events.js";
import { Maintenance } from "../platform/store/maintenance.js";
import { keepSums } from "../platform/store/span-sums.js";
import { Timer } from "../platform/timer/timer.js";
import { agentServers } from "./agent-servers.js";
import { defineAlerts } from "./alerts.js";
import { Declarations } from "./declared/declarations.js";
import { moveHome } from "./move-home.js";
import { openHost } from "./open-host.js";
import type { Parts } from "./parts.js";
import type { Settings } from "./settings.js";

/** Registers something to undo when the node stops. The last one registered runs first. */
export type OnStop = (stop: () => void | Promise<void>) => void;

/** Wiring only: builds each layer on the ones below it. */
export async function assemble(home: string, settings: Settings, log: Log, onStop: OnStop): Promise<Parts> {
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
  onStop(shareTrust(seats, log));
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
  for (const sums of [tallySums, itemSums]) onStop(keepSums(store, log, sums(itemStore.self), itemStore.onChange));
  onStop(keepSums(store, log, RUN_SUMS, engine.transitions.onRun));
  engine.transitions.onReopen.push(dropRunSums);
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
