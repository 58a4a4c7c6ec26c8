import type { Log } from "../base/log.js";
import { hostRoutes } from "../features/hosts/handlers.js";
import { Invites } from "../features/hosts/invites.js";
import { SealedItems } from "../features/runs/sealed-items.js";
import { assemble, type OnStop } from "./assemble.js";
import { declaredPeers } from "./declared/peers.js";
import { declaredRigs } from "./declared/rigs.js";
import { listenLocally } from "./local-listener.js";
import { keepLogSmall } from "./log.js";
import { registerMetrics } from "./metrics/register.js";
import { Router } from "./router.js";
import { SERVICES } from "./services.js";
import { type Settings, saveSettings } from "./settings.js";
import { TcpListener } from "./tcp-listener.js";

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
