import type { RigError } from "./errors.js";
import type { Check } from "./gen/rigmesh/v1/hosts.js";

export function passedCheck(name: string, message: string): Check {
  return { name, status: "ok", message, code: undefined, fix: undefined };
}

/** Every finding has a code and a fix, as every error has. */
export function failedCheck(name: string, error: RigError, status: "fail" | "warn" = "fail"): Check {
  return { name, status, message: error.message, code: error.code, fix: error.hint };
}
