#!/usr/bin/env node
// Compiling the CLI takes longer than most commands do, so it is run from a V8 code cache.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { Script } from "node:vm";
import { programPath } from "../../base/programs.js";
import { replaceFile } from "../../base/write-atomically.js";

const filename = programPath("cli");
// V8 checks only its own version, which different releases of Node share, so the name is what keeps them apart.
const cache = `${filename}.${process.version}-${process.platform}-${process.arch}.cache`;
const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
// The build checks that the bundle is ASCII, and Latin-1 needs no decoding.
const source = `(function (module, exports, require, __dirname) {${readFileSync(filename, "latin1")}\n})`;
const script = new Script(source, { filename, cachedData });

function saveCache(): void {
  try {
    replaceFile(cache, (scratch) => {
      writeFileSync(scratch, "");
      writeFileSync(scratch, script.createCachedData(), { flush: true });
    });
  } catch {
    // The empty write has found, cheaply, that the install is not ours to change. The command works without a cache.
  }
}

// The build makes the cache for its own Node. Any other makes one on its first run.
if (!cachedData || process.env.RIGMESH_WRITE_CODE_CACHE) process.on("exit", saveCache);
script.runInThisContext()(module, exports, require, __dirname);
