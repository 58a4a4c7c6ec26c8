import { fsyncSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import type { PGlite } from "@electric-sql/pglite";
import { NodeFS } from "@electric-sql/pglite/nodefs";
import { programPath } from "../../../base/programs.js";
import { syncPath } from "../../../base/sync-path.js";
import { readOnDemand } from "./data-files.js";

/** The parts of Emscripten's Node file system that we reach into. PGlite is pinned to an exact version for this. */
interface Emscripten {
  NODEFS: {
    stream_ops: { fsync?: (stream: { nfd?: number; node: unknown }) => number };
    realPath(node: unknown): string;
    tryFSOperation(operation: () => void): void;
  };
}

/** PGlite's own file system answers fsync without doing it. */
class SyncingFS extends NodeFS {
  override async init(...args: Parameters<NodeFS["init"]>): ReturnType<NodeFS["init"]> {
    const { emscriptenOpts } = await super.init(...args);
    const install = (module: object): void => {
      if (!hasNodeFs(module)) throw new Error("this PGlite has no NODEFS, so commits would not reach the disk");
      const { NODEFS } = module;
      NODEFS.stream_ops.fsync = ({ nfd, node }) => {
        // A directory's stream has no descriptor.
        NODEFS.tryFSOperation(() => (nfd === undefined ? syncPath(NODEFS.realPath(node)) : fsyncSync(nfd)));
        return 0;
      };
    };
    return { emscriptenOpts: { ...emscriptenOpts, preRun: [install, ...(emscriptenOpts.preRun ?? [])] } };
  }
}

function hasNodeFs(module: object): module is Emscripten {
  return "NODEFS" in module;
}

const SETTINGS = [
  ...["wal_sync_method=fsync", "shared_buffers=12MB", "max_wal_size=128MB", "min_wal_size=32MB"],
  // There is one session and no background process. Tables of locks for a hundred would take 6 MB.
  ...["max_connections=1", "superuser_reserved_connections=0", "max_wal_senders=0", "max_replication_slots=0"],
  ...["autovacuum_worker_slots=1", "autovacuum_max_workers=1", "max_locks_per_transaction=512"],
];

/** Node's types leave it out. */
declare const WebAssembly: { Module: new (bytes: Uint8Array) => object; compile(bytes: Uint8Array): Promise<object> };

/** The folder is always made before it is opened, so PGlite is given this in place of its `initdb`. */
const EMPTY_WASM = Buffer.from("\0asm\x01\0\0\0");

/** The exit status with which PostgreSQL's main loop reports an ordinary failed query. */
const QUERY_FAILED = 100;

/**
 * PGlite ignores a PANIC or a FATAL and re-enters the main loop with its locks still held, where it hangs or worse.
 * `die` is called in place of that, and must not return.
 */
export function onCrash({ Module }: PGlite, die: () => never): void {
  for (const entry of ["_PostgresMainLoopOnce", "_PostgresMainLongJmp"] as const) {
    const run = Module[entry];
    Module[entry] = () => {
      try {
        run();
      } catch (error) {
        if (Reflect.get(Object(error), "status") !== QUERY_FAILED) die();
        throw error;
      }
    };
  }
}

export interface OpenOptions {
  /** It may still be in the making while the engine is loaded. */
  folder: Promise<string>;
  /** The package of the PGlite that reads this folder's major version. */
  engine: string;
  /** A copy that is thrown away need not survive a crash. */
  durable: boolean;
}

/** `logged` gets each line of PostgreSQL's log. */
export async function openPglite(
  { folder, engine, durable }: OpenOptions,
  logged: (line: string) => void,
): Promise<PGlite> {
  const library: { PGlite: typeof PGlite } = await import(engine);
  const assets = dirname(createRequire(programPath("database-thread")).resolve(engine));
  const pgliteWasmModule = await WebAssembly.compile(readFileSync(join(assets, "pglite.wasm")));
  const startParams = [
    ...library.PGlite.defaultStartParams.filter((parameter) => parameter !== "-F"),
    ...[`fsync=${durable}`, ...SETTINGS].flatMap((setting) => ["-c", setting]),
  ];
  const onStderr = (line: string): boolean => {
    logged(line);
    return false;
  };
  const files = durable ? { fs: new SyncingFS(await folder) } : { dataDir: await folder };
  const initdbWasmModule = new WebAssembly.Module(EMPTY_WASM);
  const db = await library.PGlite.create({ ...files, startParams, onStderr, pgliteWasmModule, initdbWasmModule });
  readOnDemand(db.Module.FS.lookupPath("/", {}).node, join(assets, "pglite.data"));
  return db;
}
