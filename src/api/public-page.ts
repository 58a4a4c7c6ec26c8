// What `rig ui --public-url` keeps in the home. The node reads the address, for the links in notifications.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

type Kept = "token" | "public-url";

export function keptPath(home: string, name: Kept): string {
  return join(home, "ui", name);
}

export function readKept(home: string, name: Kept): string | undefined {
  const path = keptPath(home, name);
  return (existsSync(path) && readFileSync(path, "utf8").trim()) || undefined;
}
