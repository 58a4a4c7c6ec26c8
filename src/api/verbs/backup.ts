import { resolve } from "node:path";
import { required, text } from "../fields.js";
import { BackupRpc } from "../services.js";
import { verb } from "../verb.js";
import { FOR_OPERATORS, NEEDS_FILES } from "./common.js";

export const backup = verb({
  rpc: BackupRpc.create,
  access: "local",
  effect: "writes",
  summary: "Write this host's data to a file, which holds the host's key",
  input: { file: required(text("where to write it")) },
  args: ["file"],
  timeoutMs: 86_400_000,
  run: ({ file }, { call }) => call({ path: resolve(file) }),
  tool: FOR_OPERATORS,
  command: {},
  page: NEEDS_FILES,
});
