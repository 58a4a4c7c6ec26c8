import { existsSync, readdirSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { runProcess } from "../../../platform/process/run.js";
import { inboxLine } from "../inbox.js";
import { parseIfWhole, readFrom } from "../journal.js";

/** Claude Code hangs up, without a word, on a line that is longer. */
const LONGEST_LINE = 1_048_576;
const MAC = process.platform === "darwin";
const MANAGED_FOLDER = MAC ? "/Library/Application Support/ClaudeCode" : "/etc/claude-code";
const PROFILE = "com.anthropic.claudecode.plist";

async function settingIn(file: string): Promise<string | undefined> {
  if (!existsSync(file)) return undefined;
  const text = file.endsWith(".plist")
    ? (await runProcess(["/usr/bin/plutil", "-convert", "json", "-o", "-", file], { timeoutMs: 5000 })).stdout
    : new TextDecoder().decode(readFrom(file, 0));
  return parseIfWhole<{ crossSessionInbound?: string }>(text)?.crossSessionInbound;
}

/** An organization's settings, the strongest first: from its server, from a device profile, then from files. */
function managedFiles(configFolder: string): string[] {
  const dropIns = join(MANAGED_FOLDER, "managed-settings.d");
  const names = existsSync(dropIns) ? readdirSync(dropIns).filter((name) => /^[^.].*\.json$/.test(name)) : [];
  const profiles = MAC ? [join(userInfo().username, PROFILE), PROFILE] : [];
  return [
    join(configFolder, "remote-settings.json"),
    ...profiles.map((profile) => join("/Library/Managed Preferences", profile)),
    ...names
      .sort()
      .reverse()
      .map((name) => join(dropIns, name)),
    join(MANAGED_FOLDER, "managed-settings.json"),
  ];
}

/** The settings file that makes Claude Code drop every message. Our own `accept` overrides neither kind. */
async function refusingFile(cwd: string, configFolder: string): Promise<string | undefined> {
  for (const file of managedFiles(configFolder)) {
    const setting = await settingIn(file);
    if (setting === "refuse") return file;
    if (setting) break;
  }
  for (const name of ["settings.local.json", "settings.json"]) {
    const file = join(cwd, ".claude", name);
    if ((await settingIn(file)) === "refuse") return file;
  }
  return undefined;
}

/** Why Claude Code in `cwd` would drop `text`, which it does in silence. */
export async function whyDropped(text: string, cwd: string, configFolder: string): Promise<string | undefined> {
  const { length } = inboxLine(text);
  if (length > LONGEST_LINE) {
    const [taken, limit] = [length, LONGEST_LINE].map((count) => count.toLocaleString("en-US"));
    return `Claude Code takes a message of up to ${limit} characters as JSON, and this one has ${taken}; send a file's path instead`;
  }
  const file = await refusingFile(cwd, configFolder).catch(() => undefined);
  return file && `Claude Code drops every message, as ${file} sets crossSessionInbound to "refuse"; have that changed`;
}
