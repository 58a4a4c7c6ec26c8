import type { Check } from "../../api/gen/rigmesh/v1/hosts.js";
import { visible } from "../../base/visible.js";
import { output, paint } from "./output.js";

function line({ name, status, message, fix }: Check): string {
  const mark = status === "ok" ? paint("green", "ok  ") : paint(status === "warn" ? "yellow" : "red", status);
  return `${mark}  ${name.padEnd(12)} ${visible(message)}${fix ? `\n${" ".repeat(19)}${visible(fix)}` : ""}`;
}

/** Exits 1 if any check failed; a warning does not count. */
export function printChecks(options: { json?: boolean | undefined }, checks: Check[]): void {
  const ok = checks.every(({ status }) => status !== "fail");
  if (!ok) process.exitCode = 1;
  output(options, { ok, checks }, () => checks.map(line).join("\n"));
}
