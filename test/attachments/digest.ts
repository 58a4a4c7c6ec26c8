import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";

export const digest = (bytes) => createHash("sha256").update(bytes).digest("hex");
export const digestAt = (path) => digest(readFileSync(path));
