import { inlineToml, PERMISSIONS } from "./config.js";

/** Flags that are short for a setting. `true` stands for the flag's value. */
const SHORTHANDS: Record<string, Record<string, string | true>> = {
  "-s": { sandbox_mode: true },
  "--sandbox": { sandbox_mode: true },
  "-a": { approval_policy: true },
  "--ask-for-approval": { approval_policy: true },
  "--search": { web_search: "live" },
  "--approve-for-me": PERMISSIONS.auto,
  "--dangerously-bypass-approvals-and-sandbox": PERMISSIONS.yolo,
  "--yolo": PERMISSIONS.yolo,
};

/**
 * A member's `args` are written for the one `codex` program, and a seat runs two: an app server, which takes only
 * settings, and a terminal. This gives the settings among them as `key=value`, and the rest.
 */
export function splitArguments(args: string[]): { settings: string[]; rest: string[] } {
  const settings: string[] = [];
  const rest: string[] = [];
  for (let index = 0; index < args.length; index++) {
    const word = args[index] ?? "";
    const [, flag = word, attached] = /^(--[\w-]+)=(.*)$/s.exec(word) ?? /^(-[csa])=?(.+)$/s.exec(word) ?? [];
    const value = (): string => attached ?? args[++index] ?? "";
    if (flag === "-c" || flag === "--config") settings.push(value());
    else if (flag === "--enable" || flag === "--disable") settings.push(`features.${value()}=${flag === "--enable"}`);
    else if (Object.hasOwn(SHORTHANDS, flag)) {
      for (const [key, set] of Object.entries(SHORTHANDS[flag] ?? {}))
        settings.push(`${key}=${inlineToml(set === true ? value() : set)}`);
    } else rest.push(word);
  }
  return { settings, rest };
}
