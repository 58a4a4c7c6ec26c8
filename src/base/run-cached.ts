import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { Script } from "node:vm";
import { programPath } from "./programs.js";
import { replaceFile } from "./write-atomically.js";

/**
 * Runs the bundle `name` from a V8 code cache, as if it were the calling module. Compiling it would take longer than
 * most commands do. The build makes the cache for its own Node, and any other Node makes one on its first run.
 * A cache is loaded whole, so each `use` that runs a different part of the bundle has its own.
 * `load` is the bundle's `require`.
 */
export function runCached(name: string, use = "", load: (id: string) => unknown = require): void {
  const filename = programPath(name);
  // V8 checks only its own version, which different releases of Node share, so the name is what keeps them apart.
  const cache = `${filename}${use && `.${use}`}.${process.version}-${process.platform}-${process.arch}.cache`;
  const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
  // The build makes these bundles ASCII, and Latin-1 needs no decoding.
  const source = `(function (module, exports, require, __dirname) {${readFileSync(filename, "latin1")}\n})`;
  const script = new Script(source, { filename, cachedData });
  if (!cachedData || process.env.RIGMESH_WRITE_CODE_CACHE) process.on("exit", () => saveCache(script, cache));
  script.runInThisContext()(module, module.exports, load, __dirname);
}

function saveCache(script: Script, cache: string): void {
  try {
    replaceFile(cache, (scratch) => {
      writeFileSync(scratch, "");
      writeFileSync(scratch, script.createCachedData(), { flush: true });
    });
  } catch {
    // The empty write has found, cheaply, that the install is not ours to change. The program works without a cache.
  }
}
