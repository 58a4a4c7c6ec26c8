import { appendFileSync, cpSync, existsSync, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { RIG, SEATS } from "./project.js";

/** Empties `folder`, and gives a function that adds a line to its diary, which can be followed while the night runs. */
export function openDiary(folder) {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  return (who, what) =>
    appendFileSync(join(folder, "diary.txt"), `${new Date().toISOString()} ${who} ${what.replaceAll("\n", " ⏎ ")}\n`);
}

export function screensOf(hosts) {
  const shown = SEATS.flatMap((seat) =>
    hosts
      .panesOf(seat)
      .map(({ host }) => `== ${seat}@${host.id}\n${host.tmux("capture-pane", "-p", "-t", `=${seat}:`)}`),
  );
  return shown.join("\n");
}

/** Writes `files` into `folder`, with each host's log, its agents' journals and conversations, and its repository. */
export function saveEvidence(folder, hosts, files) {
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  const kept = ["home/node.log", "home/agents", "home/rigs", RIG, ".claude/projects", ".codex/sessions", ".pi/agent"];
  const filter = (path) => existsSync(path) && !statSync(path).isSocket() && !statSync(path).isFIFO();
  for (const host of hosts.all ?? [])
    for (const path of kept) cpSync(join(host.folder, path), join(folder, host.id, path), { recursive: true, filter });
}
