// The node's process. `rig` starts it with one of:
//   serve      with the saved settings, changed by the environment
//   as-before  with the saved settings alone, if there are any
//   restore FILE [yes]
import { withoutCallerContext } from "../api/caller-environment.js";
import { MALLOC_SETTINGS, NODE_SECRETS } from "../api/environment.js";
import { RigError } from "../api/errors.js";
import { ensureHome, homeFrom } from "../api/home.js";
import { keepHostName } from "../api/host-name.js";
import { collectWhenIdle } from "../base/collect-when-idle.js";
import type { Log } from "../base/log.js";
import { explain } from "../platform/store/database.js";
import { lockHome } from "./home-lock.js";
import { openLog } from "./log.js";
import { startNode } from "./node.js";
import { restore } from "./restore.js";
import { applyEnvironment, type Settings, savedSettings } from "./settings.js";
import { tuneV8 } from "./v8-flags.js";

/** A stop that hangs is cut short: whatever was acknowledged is on the disk already. */
const STOP_TIMEOUT_MS = 10_000;

tuneV8();

const stops: Array<() => void | Promise<void>> = [];

async function unwind(): Promise<void> {
  for (const stop of stops.splice(0).reverse()) await stop();
}

/** Takes the home, and runs `work` in it. If that fails, whatever it had started is stopped. */
async function inHome<T>(
  mode: string,
  foreground: boolean,
  work: (home: string, settings: Settings, log: Log) => Promise<T>,
): Promise<T> {
  const home = homeFrom(process.env);
  ensureHome(home);
  try {
    stops.push(await lockHome(home));
    keepHostName(home, process.env);
    const saved = savedSettings(home);
    const settings = mode === "as-before" && saved ? saved : await applyEnvironment(saved, process.env);
    // Nothing that the node starts may inherit these.
    for (const name of NODE_SECRETS) delete process.env[name];
    if (process.env.GLIBC_TUNABLES === MALLOC_SETTINGS.GLIBC_TUNABLES) delete process.env.GLIBC_TUNABLES;
    // The node outlives the git hook, agent or terminal from which it was first started.
    const own = withoutCallerContext(process.env);
    for (const name of Object.keys(process.env)) if (!Object.hasOwn(own, name)) delete process.env[name];
    Object.assign(process.env, own);
    return await work(home, settings, openLog(home, settings.logLevel, foreground));
  } catch (error) {
    await unwind();
    throw error;
  }
}

/** Resolves once the node serves. `rig daemon run` calls this in its own process. */
export function serve(mode: string, foreground: boolean, restoreRigs = false): Promise<void> {
  return inHome(mode, foreground, async (home, settings, log) => {
    process.on("unhandledRejection", (error) => log.error({ err: error }, "a background task broke"));
    const starting = startNode(home, settings, log, (stop) => stops.push(stop), { restoreRigs });
    let stopping = false;
    for (const signal of ["SIGTERM", "SIGINT"]) {
      process.on(signal, () => {
        if (stopping) return;
        stopping = true;
        log.info({ signal }, "the node is stopping");
        setTimeout(() => process.exit(1), STOP_TIMEOUT_MS);
        // A start in progress ends first, so that all of it is undone. One that fails is reported by our caller.
        void starting.then(
          () => unwind().then(() => process.exit(0)),
          () => {},
        );
      });
    }
    await starting;
    collectWhenIdle();
  });
}

async function main([mode = "serve", file = "", confirmed]: string[]): Promise<void> {
  if (mode !== "restore") return serve(mode, false).then(() => report({ result: "" }));
  const restored = await inHome(mode, false, (home, settings, log) =>
    restore(home, settings, log, file, confirmed === "yes"),
  );
  await unwind();
  report({ result: JSON.stringify(restored) }, () => process.exit(0));
}

function report(message: object, then?: () => void): void {
  // The command that started us may have gone.
  if (process.connected) process.send?.(message, () => then?.());
  else then?.();
}

if (require.main === module) {
  main(process.argv.slice(2)).catch((error) => {
    if (!(explain(error) instanceof RigError)) console.error(error);
    report({ failure: JSON.stringify(RigError.from(explain(error))) }, () => process.exit(1));
  });
}
