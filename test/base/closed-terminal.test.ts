import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { programPath } from "../../src/base/programs.js";
import { readIfThere } from "../seats/support.js";
import { Host } from "../support/host.js";

test("a command whose terminal is closed ends with status 1, not with an abort", async () => {
  const host = await Host.start();
  onTestFinished(() => host.destroy());
  const variables = Object.entries(host.env).flatMap(([name, value]) => ["-e", `${name}=${value}`]);
  // The shell outlives the hang-up, passes it on, and keeps the status.
  const script = `trap 'kill -HUP $!' HUP; "$@" ui --no-open & wait; wait $!; echo $? > status`;
  const rig = [process.execPath, programPath("rig")];
  host.tmux("new-session", "-d", "-s", "window", "-c", host.folder, ...variables, "sh", "-c", script, "sh", ...rig);
  await expect.poll(() => host.tmux("capture-pane", "-p", "-t", "window")).toContain("http://");
  host.tmux("kill-session", "-t", "window");
  await expect.poll(() => readIfThere(join(host.folder, "status"))).toBe("1\n");
});
