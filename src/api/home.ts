import { createHash } from "node:crypto";
import { chmodSync, lstatSync, mkdirSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { messageOf, RigError, systemCode } from "./errors.js";

/** A socket's path may hold 103 bytes on macOS; this leaves 40 for the part inside the home. */
const LONGEST_DIRECT_HOME = 62;

export function homeFrom(env: NodeJS.ProcessEnv): string {
  return resolve(env.OPENRIG_HOME || join(homedir(), ".rigmesh"));
}

/** Whoever can enter the home can drive the node, so it is always made private. */
export function ensureHome(home: string): void {
  try {
    mkdirSync(home, { recursive: true, mode: 0o700 });
    chmodSync(home, 0o700);
  } catch (error) {
    throw new RigError(
      "home_unusable",
      `${home} cannot be used as the home (${messageOf(error)}).`,
      "Set OPENRIG_HOME to a folder of your own.",
    );
  }
}

/**
 * The path by which to bind or reach the socket `name` (40 bytes at most) in `home`. The socket always lives in the
 * home; a long home is reached through a short symbolic link in a folder that only this user can write.
 */
export function socketPath(home: string, name: string): string {
  if (Buffer.byteLength(home) <= LONGEST_DIRECT_HOME) return join(home, name);
  const uid = process.getuid?.();
  const links = `/tmp/rigmesh-${uid}`;
  mkdirSync(links, { recursive: true, mode: 0o700 });
  const folder = lstatSync(links);
  if (!folder.isDirectory() || folder.uid !== uid || folder.mode & 0o077) {
    throw new RigError("home_unusable", `${links} is not private to you.`, "Remove it, or use a shorter OPENRIG_HOME.");
  }
  const link = join(links, createHash("sha256").update(home).digest("hex").slice(0, 16));
  try {
    symlinkSync(home, link);
  } catch (error) {
    if (systemCode(error) !== "EEXIST") throw error;
  }
  return join(link, name);
}

export function nodeSocket(home: string): string {
  return socketPath(home, "node.sock");
}

/** Holds the files that seats were sent, and nothing else, so agents may read it. */
export function attachmentsFolder(home: string): string {
  return join(home, "attachments");
}

/** It is there once a node has served in the home. */
export function settingsFile(home: string): string {
  return join(home, "settings.json");
}

export function nodeLog(home: string): string {
  return join(home, "node.log");
}
