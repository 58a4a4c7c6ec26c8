import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import { eq } from "drizzle-orm";
import { RigError } from "../../api/errors.js";
import type { CallToolRequest } from "../../api/gen/rigmesh/v1/mcp.js";
import { MCP_CALL } from "../../api/limits.js";
import { type Address, checkNameLength, parseSeat } from "../../api/names.js";
import { isObject } from "../../base/json.js";
import { untilReady } from "../../base/not-ready.js";
import type { Database } from "../../platform/store/database.js";
import { timeoutOf } from "../runs/prepare.js";
import { RunEnvironment } from "../runs/run-environment.js";
import { runs } from "../runs/tables.js";
import { storedError } from "../runs/transitions.js";
import { parseGiven } from "../runs/workflow/open.js";
import type { SeatRegistry } from "../seats/seat-registry.js";
import type { McpCall } from "./client.js";
import { findServer, rigFiles, serversAmong, serversInFile, yamlFilesIn } from "./declarations.js";
import { type Declared, serverFor } from "./server.js";

async function declarationOf(
  db: Database,
  registry: SeatRegistry,
  request: CallToolRequest,
  seat: string,
): Promise<Declared> {
  const { server, file, task, directory } = request;
  if (file !== undefined) {
    const path = resolve(directory ?? homedir(), file);
    if (existsSync(path)) return findServer(server, [() => serversInFile(path)]);
    throw new RigError("file_not_found", `There is no file ${path}.`, "Give the path of a workflow or rig file.");
  }
  const ofRun = /^[\w.:-]+$/.test(task ?? "")
    ? await db
        .select({ file: runs.file })
        .from(runs)
        .where(eq(runs.id, task ?? ""))
    : [];
  const ownRig = seat.includes("@") ? registry.rig(parseSeat(seat).rig) : undefined;
  const places = [
    () => ofRun.map((run) => run.file),
    () => (ownRig ? [ownRig.plan.file] : []),
    // One place, so that a file in somebody's repository cannot quietly stand in for a rig's server.
    () => [...rigFiles(registry), ...(directory === undefined ? [] : yamlFilesIn(directory))],
  ];
  return findServer(
    server,
    places.map((files) => () => serversAmong(files(), server)),
  );
}

/** What `rig mcp call` asks for. A caller on another host has no folder or environment here, and gets the node's. */
export async function directCall(
  db: Database,
  registry: SeatRegistry,
  request: CallToolRequest,
  caller: Address,
): Promise<Omit<McpCall, "signal">> {
  const { tool, task, directory, idempotent, argumentsJson = "{}" } = request;
  checkNameLength("tool", tool);
  const given = parseGiven("value of --args", argumentsJson);
  if (!isObject(given))
    throw new RigError("invalid_argument", "The arguments are not a JSON object.", "Give each one by its name.");
  const declared = await declarationOf(db, registry, request, directory === undefined ? "" : caller.seat);
  const key = randomUUID();
  const folders = [dirname(declared.file), ...(directory === undefined ? [] : [directory])];
  const env = directory === undefined ? process.env : request.env;
  const runEnvironment = (await RunEnvironment.read(key, folders, env, [argumentsJson])).checked();
  const timeoutMs = timeoutOf(request.timeoutSec) ?? MCP_CALL.timeoutMs;
  const call = { tool, arguments: given, task, key, caller, idempotent, timeoutMs, attempts: MCP_CALL.attempts };
  try {
    return { ...call, server: await untilReady(() => serverFor(declared, runEnvironment, folders)) };
  } catch (thrown) {
    const { message } = storedError(RigError.from(thrown), runEnvironment.masker);
    throw new RigError("invalid_file", message, `See mcp_servers.${declared.name} in ${declared.file}.`);
  }
}
