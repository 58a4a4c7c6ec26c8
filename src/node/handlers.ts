import type { NodeStatus } from "../api/gen/rigmesh/v1/node.js";
import { isoTime } from "../api/rpc.js";
import { BackupRpc, NodeRpc } from "../api/services.js";
import { urlOf } from "../base/addresses.js";
import { VERSION } from "../base/version.js";
import { backupLines } from "../features/attachments/backup.js";
import { type Route, route } from "../platform/grpc/route.js";
import { writeBackup } from "../platform/store/backup.js";
import { checkDatabase } from "../platform/store/check.js";
import { LongReads } from "../platform/store/embedded/snapshot-copy.js";
import type { Parts } from "./parts.js";
import { changedBy, describeDatabase } from "./settings.js";

export function nodeRoutes({ log, home, self, settings, store, declared, attachments }: Parts): Route[] {
  const status = (): NodeStatus => ({
    pid: process.pid,
    semver: VERSION,
    selfHostId: self.id,
    selfHostIdSource: self.source,
    home,
    url: urlOf(settings.host, settings.port),
    openToPeers: settings.openToPeers === true,
    database: describeDatabase(settings),
    databaseAvailable: store.available,
    pairingOpen: settings.pairingKey !== undefined,
    startedAt: isoTime(performance.timeOrigin),
    memoryBytes: process.memoryUsage.rss(),
    pending: declared.pending(),
  });

  const longReads = new LongReads(store, home, log);
  return [
    route(NodeRpc.status, status),
    route(NodeRpc.compareSettings, async ({ env }) => ({ changed: await changedBy(env, settings) })),
    route(NodeRpc.checkDatabase, async () => {
      await checkDatabase(store, home);
      return {};
    }),
    route(BackupRpc.create, async ({ path }) => ({
      path,
      selfHostId: self.id,
      ...(await longReads.run((source) =>
        writeBackup(source, path, self.id, (sql) => backupLines(attachments.files, sql)),
      )),
    })),
    route(NodeRpc.stop, () => {
      process.kill(process.pid, "SIGTERM");
      return status();
    }),
  ];
}
