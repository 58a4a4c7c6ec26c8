import { Readable } from "node:stream";
import { ifMissing, RigError } from "../../api/errors.js";
import { LIMITS } from "../../api/limits.js";
import { parseJson } from "../../base/json.js";
import type { Sql } from "../../platform/store/database.js";
import { readFileLines } from "../../platform/store/load-backup.js";
import type { FileStore } from "./file-store.js";
import { isSafeName, isSha256 } from "./files.js";

// In a backup, a file is a line ["file", SHA256, NAME...], a line ["part", BASE64] for each piece, and ["end"].

const PART_BYTES = 768 * 1024;

/** The files that the rows in `sql`'s snapshot refer to. Those still on their way are fetched again after a restore. */
export async function* backupLines(store: FileStore, sql: Sql): AsyncGenerator<string[]> {
  const rows = await sql`select sha256, array_agg(distinct name) as names from rigmesh.attachments group by sha256`;
  for (const { sha256, names } of rows) {
    // It may have been archived since the snapshot.
    const file = await store.open(sha256).catch(ifMissing);
    if (!file) continue;
    try {
      yield ["file", sha256, ...names.map((name: string) => parseJson(name))];
      for await (const part of file.createReadStream({ highWaterMark: PART_BYTES }))
        yield ["part", part.toString("base64")];
      yield ["end"];
    } finally {
      await file.close();
    }
  }
}

/** Adds the files of a backup to the store. It removes none, so it is safe before the database is replaced. */
export async function restoreFiles(store: FileStore, path: string): Promise<void> {
  const lines = readFileLines(path);
  async function* parts(): AsyncGenerator<Buffer> {
    for (let line = await lines.next(); line.value?.[0] === "part"; line = await lines.next())
      yield Buffer.from(line.value[1] ?? "", "base64");
  }
  for await (const [, sha256 = "", ...names] of lines) {
    if (!isSha256(sha256) || !names.every(isSafeName))
      throw new RigError("invalid_file", `${path} has an attachment with no plain name.`, "Use another backup.");
    await store.checkRoom(0);
    await store.add(Readable.from(parts(), { objectMode: false }), LIMITS.attachmentBytes, sha256);
    for (const name of names) await store.name({ sha256, name });
  }
}
