// Writes the JSON Schema of each file format into dist/schemas, for editors.
import { mkdirSync, writeFileSync } from "node:fs";
import { MCP_CALL_CONFIG } from "../src/features/mcp/action.js";
import { PIPELINE_SCHEMA } from "../src/features/pipelines/schema.js";
import type { Action } from "../src/features/runs/action.js";
import { AGENT_CONFIG } from "../src/features/runs/actions/agent.js";
import { basicActions } from "../src/features/runs/actions/registry.js";
import { PROJECT_SCHEMA, SECRETS_SCHEMA } from "../src/features/runs/project.js";
import { workflowSchema } from "../src/features/runs/workflow/schema.js";
import { AGENT_SCHEMA } from "../src/features/seats/spec/agent-schema.js";
import { RIG_SCHEMA } from "../src/features/seats/spec/rig-schema.js";
import type { Schema } from "../src/platform/files/schema.js";

/** Those that only a running node can make are known here by their config. */
const ACTIONS = new Map<string, Pick<Action, "config">>([
  ...basicActions(),
  ["agent", { config: AGENT_CONFIG }],
  ["mcp_call", { config: MCP_CALL_CONFIG }],
]);

const FORMATS: Record<string, [title: string, Schema]> = {
  rig: ["rig file", RIG_SCHEMA],
  agent: ["agent file", AGENT_SCHEMA],
  workflow: ["workflow file", workflowSchema(ACTIONS)],
  pipeline: ["agent pipeline (agents.yaml)", PIPELINE_SCHEMA],
  project: ["project settings (.openrig.yaml)", PROJECT_SCHEMA],
  secrets: ["secrets (secrets.yaml)", SECRETS_SCHEMA],
};

/** The reader takes a number or a boolean for text, and an empty value for none, so an editor must not flag them. */
function asRead(_key: string, schema: Schema | null): unknown {
  if (schema?.type === "string" && !schema.enum) return { ...schema, type: ["string", "number", "boolean"] };
  return schema?.type === "object" || schema?.type === "array" ? { ...schema, type: [schema.type, "null"] } : schema;
}

mkdirSync("dist/schemas", { recursive: true });
for (const [name, [title, schema]] of Object.entries(FORMATS)) {
  const whole = { $schema: "http://json-schema.org/draft-07/schema#", title: `rigmesh ${title}`, ...schema };
  writeFileSync(`dist/schemas/${name}.json`, `${JSON.stringify(whole, asRead, 2)}\n`);
}
