import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import type { Command } from "@commander-js/extra-typings";
import { HostRpc } from "../../../api/services.js";
import { programPath } from "../../../base/programs.js";
import type * as Dashboard from "../../ui/ui.main.js";
import { note, print } from "../output.js";
import { rig, verb } from "../verb.js";

/** Every user of the machine can read a program's arguments, so the browser is given a private file that leads on. */
function openBrowser(url: string): void {
  const file = join(rig.home, `ui-${process.pid}.html`);
  writeFileSync(file, `<!doctype html><meta http-equiv="refresh" content="0; url=${url}">`, { mode: 0o600 });
  process.on("exit", () => rmSync(file, { force: true }));
  const failed = (): void => note("No browser could be opened. Open the address yourself.");
  spawn(process.platform === "darwin" ? "open" : "xdg-open", [file], { stdio: "ignore", detached: true })
    .on("error", failed)
    .on("exit", (code) => code && failed());
}

export function register(program: Command): void {
  verb(program, "ui", "Serve a live view of every linked host to your browser", ["rig ui", "rig ui --no-open --json"])
    .option("--no-open", "only print the address")
    .action(async ({ open, json }) => {
      // Loaded by path, so that the server stays out of this bundle.
      const { serveDashboard }: typeof Dashboard = createRequire(programPath("rig"))(programPath("ui"));
      const url = await serveDashboard((await rig.call(HostRpc.list, {})).selfHostId);
      const stopped = Promise.race(["SIGINT", "SIGTERM", "SIGHUP"].map((signal) => once(process, signal)));
      print(json ? JSON.stringify({ url }) : url);
      if (!json) note("Whoever has this address can act as you. Ctrl-C stops serving it.");
      if (open) openBrowser(url);
      await stopped;
    });
}
