import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { writeAtomically } from "../../../base/write-atomically.js";
import { presentable } from "../../seats/runtimes/asking/presentable.js";
import type { Asked } from "../../seats/runtimes/asking/protocol.js";
import { plan } from "../../seats/runtimes/asking/questions.js";
import type { Rpc } from "./connection.js";

// Codex's terminal program asks about a plan by itself, with no request from the server. So the bridge leaves the
// plan in a file, and the node answers the menu with keys.

export function planFile(folder: string): string {
  return join(folder, "launch", "plan.json");
}

/** Keeps the file at the plan of the latest turn. */
export function keepPlan({ method, params: { item } = {} }: Rpc, folder: string, cwd: string): void {
  if (method !== "item/completed") return;
  if (item?.type === "userMessage") rmSync(planFile(folder), { force: true });
  if (item?.type !== "plan") return;
  const asked: Asked = { id: randomUUID(), ...presentable(plan(item.text ?? "", cwd), process.env) };
  writeAtomically(planFile(folder), JSON.stringify(asked));
}
