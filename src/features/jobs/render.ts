import { attempt, RigError } from "../../api/errors.js";
import { type JsonObject, stringifyJson } from "../../base/json.js";
import { untilReady } from "../../base/not-ready.js";
import { readSource } from "../../platform/files/source.js";
import { buildJson, startsAsJson } from "../../platform/templates/json.js";
import { isTemplate, Template } from "../../platform/templates/liquid.js";
import { Renderer } from "../../platform/templates/render.js";
import type { RunEnvironment } from "../runs/run-environment.js";
import { readsSecret } from "../seats/spec/job-templates.js";
import type { ItemWork } from "../seats/spec/jobs.js";

/** What set a job off, as its templates see it. */
export type Cause = { due: string } | { event: unknown };

/** Renders outside any write, so a slow template holds up only its own job. */
export async function rendering<T>(
  { env, secrets, masker }: RunEnvironment,
  cause: Cause | undefined,
  render: (renderer: Renderer) => T,
): Promise<T> {
  const state: JsonObject = {};
  try {
    return await untilReady(() => render(new Renderer({ state, env, secrets, ...cause }, {})));
  } catch (error) {
    if (!(error instanceof RigError) || error.code !== "step_failed") throw error;
    const hint = "Set what is missing and run `rig up` again, or give a value that may be absent a `| default: …`.";
    throw new RigError("invalid_input", masker.text(error.message), hint);
  }
}

/** A file is read each time, so it may have changed since the rig was checked. */
export function bodyTemplate(work: ItemWork): string {
  if ("body" in work) return work.body;
  const { text, fault } = readSource(work.bodyFile);
  if (fault) throw new RigError("invalid_file", `${work.bodyFile}: ${fault.message}`, fault.hint);
  return text;
}

/** A template that is JSON, or is one expression whose value is not text, gives JSON in which no value can break out. */
export function renderBody(renderer: Renderer, template: string): { body: string; isJson: boolean } {
  const pieces = renderer.pieces(template);
  if (isTemplate(template) && Template.of(template).references().some(readsSecret))
    throw new RigError("invalid_file", "An item's body cannot hold a secret.", "Take it out of the body's file.");
  const json = startsAsJson(pieces) && attempt(() => buildJson(pieces));
  if (typeof json === "string") return { body: json, isJson: true };
  const value = renderer.value(template);
  return typeof value === "string" ? { body: value, isJson: false } : { body: stringifyJson(value), isJson: true };
}
