import { type Tool as Listing, type ToolAnnotations, ToolSchema } from "@modelcontextprotocol/sdk/types.js";
import * as z from "zod/v4";
import { RigError } from "../../api/errors.js";
import type { Client } from "../core/client.js";

export interface Context {
  /** Acts as the seat in the environment. */
  client: Client;
  /** For calls that wait: it aborts when the agent cancels the call, or has gone. */
  signal: AbortSignal;
}

export interface Tool {
  name: string;
  describe(): Listing;
  /** Resolves to JSON text, or rejects with a `RigError`. */
  call(input: unknown, context: Context): Promise<string>;
}

/** An answer that is JSON text already, and is passed on unchanged. */
export class JsonText {
  constructor(readonly text: string) {}
}

const EFFECTS = {
  reads: { readOnlyHint: true, openWorldHint: false },
  /** Every change is one more entry in a history, so none destroys anything. */
  writes: { readOnlyHint: false, destructiveHint: false, openWorldHint: false },
  /** It runs whatever programs a file names, so an agent's own program should ask before it calls one. */
  runs: { readOnlyHint: false, destructiveHint: true, openWorldHint: true },
} satisfies Record<string, ToolAnnotations>;

export function tool<Shape extends z.ZodRawShape>(definition: {
  name: string;
  description: string;
  effect: keyof typeof EFFECTS;
  input: Shape;
  run(input: z.output<z.ZodObject<Shape, z.core.$strict>>, context: Context): Promise<unknown>;
}): Tool {
  const { name, description, effect, input, run } = definition;
  // Strict, or a misspelt `host` would quietly act on the wrong machine.
  const schema = z.strictObject(input);
  return {
    name,
    describe: () => {
      const { $schema: _dialect, ...inputSchema } = z.toJSONSchema(schema, { io: "input" });
      return ToolSchema.parse({ name, description, inputSchema, annotations: EFFECTS[effect] });
    },
    call: async (given, context) => {
      const parsed = schema.safeParse(given);
      if (!parsed.success) {
        const problems = parsed.error.issues.map(({ path, message }) => [...path, message].join(": "));
        const hint = `${name} takes: ${Object.keys(input).join(", ") || "no arguments"}.`;
        throw new RigError("invalid_argument", `${problems.join("; ")}.`, hint);
      }
      const result = await run(parsed.data, context);
      return result instanceof JsonText ? result.text : JSON.stringify(result ?? null);
    },
  };
}

export function text(description: string) {
  return z.string().describe(description);
}

export function flag(description: string) {
  return z.boolean().optional().describe(description);
}

export function count(description: string, most: number) {
  return z.int().min(1).max(most).optional().describe(description);
}

export const host = text("A linked host's id (default: this host)").optional();

/** Agents' programs give up on a call after a minute. */
export const waitSeconds = z.number().min(0).max(50);
