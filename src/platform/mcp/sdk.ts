import { createRequire } from "node:module";
import { programPath } from "../../base/programs.js";

export function loadSdk(): typeof import("./mcp-sdk.main.js") {
  const bundle = programPath("mcp-sdk");
  return createRequire(bundle)(bundle);
}
