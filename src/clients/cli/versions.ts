import { runProcess } from "../../platform/process/run.js";

const VERSION_TIMEOUT_MS = 10_000;

export function atLeast(version: string, major: number, minor: number): boolean {
  const [, has = "Infinity", hasMinor = "0"] = /(\d+)\.(\d+)/.exec(version) ?? [];
  return Number(has) > major || (Number(has) === major && Number(hasMinor) >= minor);
}

export function versionOf(program: string, flag: string): Promise<string | undefined> {
  return runProcess([program, flag], { timeoutMs: VERSION_TIMEOUT_MS }).then(
    ({ code, stdout }) => (code === 0 ? stdout.trim().split("\n")[0] : undefined),
    () => undefined,
  );
}

export function isGitRecent(version: string | undefined): version is string {
  return version !== undefined && atLeast(version, 2, 38);
}
