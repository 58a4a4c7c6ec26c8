import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

export function launchBrowser() {
  const executablePath = process.env.PATH.split(delimiter)
    .flatMap((folder) => ["chromium", "chromium-browser", "google-chrome"].map((name) => join(folder, name)))
    .find((path) => existsSync(path));
  if (!executablePath) throw new Error("There is no chromium on PATH. On Debian: apt-get install chromium");
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
  return chromium.launch({ executablePath, args });
}

/** Runs `rig ui` for a host. `stop` resolves to all that it wrote, and its exit code. */
export async function startUi(host, { args = ["--no-open"], env } = {}) {
  const child = host.spawn(["ui", "--json", ...args], { env });
  const closed = once(child, "close");
  const written = [];
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => written.push(chunk));
  const [line] = await Promise.race([once(createInterface(child.stdout), "line"), closed]);
  const { url, publicUrl } = JSON.parse(line) ?? {};
  if (!url) throw new Error(`rig ui did not start: ${written.join("")}`);
  const stop = async () => {
    child.kill("SIGINT");
    const [code] = await closed;
    return { code, written: written.join("") };
  };
  return { url, publicUrl, stop };
}
