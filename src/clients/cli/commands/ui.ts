import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { styleText } from "node:util";
import { type Command, InvalidArgumentError } from "@commander-js/extra-typings";
import { SEAT_TOKEN_VARIABLE } from "../../../api/environment.js";
import { RigError, systemCode } from "../../../api/errors.js";
import { readKept } from "../../../api/public-page.js";
import { HostRpc } from "../../../api/services.js";
import { programPath } from "../../../base/programs.js";
import { parsePublicUrl, renewToken, signInLink, warningsAbout } from "../../ui/public-url.js";
import type * as Dashboard from "../../ui/ui.main.js";
import { note, print, warn } from "../output.js";
import { rig, verb, wholeNumber } from "../verb.js";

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

function portNumber(text: string): number {
  const port = wholeNumber(text);
  if (port < 1 || port > 65_535) throw new InvalidArgumentError("It must be from 1 to 65535.");
  return port;
}

function explainPort(port: number | undefined, error: unknown): unknown {
  if (systemCode(error) === "EACCES" && port && port < 1024)
    return new RigError("invalid_argument", `Only root may use port ${port}.`, "Choose a --port above 1023.");
  if (systemCode(error) !== "EADDRINUSE") return error;
  const hint = "If another `rig ui` has it, use or stop that one. Otherwise choose another --port.";
  return new RigError("port_in_use", `Port ${port} of 127.0.0.1 is in use.`, hint, { port });
}

/** Loaded by path, so that the server stays out of this bundle. */
function loadDashboard(): typeof Dashboard {
  return createRequire(programPath("rig"))(programPath("ui"));
}

function printLinks(links: { url?: string; publicUrl?: string | undefined }, json: boolean | undefined): void {
  const { url, publicUrl } = links;
  if (json) return void print(JSON.stringify(links));
  if (url) print(url);
  if (!publicUrl) return;
  // A camera needs dark on light, whatever the terminal's own colours are.
  const lit = (line: string): string =>
    process.stdout.isTTY ? styleText(["whiteBright", "bgBlack"], line, { validateStream: false }) : line;
  print([publicUrl, ...loadDashboard().qrCode(publicUrl).split("\n").map(lit)].join("\n"));
}

const EXAMPLES = [
  "rig ui",
  "rig ui --no-open --json",
  "rig ui --port 7700 --public-url https://box.example.com",
  "rig ui --new-token",
];

export function register(program: Command): void {
  verb(program, "ui", "Serve a live view of every linked host to your browser", EXAMPLES)
    .option("--no-open", "only print the address")
    .option("--port <n>", "the port on 127.0.0.1 (default: a free one)", portNumber)
    .option("--public-url <url>", "the address of a proxy in front of --port; keeps the token, and prints a QR code")
    .option("--new-token", "replace the kept token, which signs every browser out; alone, it serves nothing")
    .action(async ({ open, json, port, newToken, publicUrl: written }) => {
      const publicUrl = written === undefined ? undefined : parsePublicUrl(written);
      if (publicUrl && !port) {
        const hint = "Add one such as --port 7700, and point the proxy at it.";
        throw new RigError("invalid_argument", "--public-url needs a --port that stays the same.", hint);
      }
      if ((publicUrl || newToken) && process.env[SEAT_TOKEN_VARIABLE])
        throw new RigError("unauthorized", "The kept token is the operator's.", "Run this outside any seat.");
      if (newToken) {
        const [token, served] = [renewToken(rig.home), readKept(rig.home, "public-url")];
        note(`The old token no longer works.${served || port ? "" : " `rig ui --public-url` will print the new one."}`);
        if (!port) return printLinks({ publicUrl: served && signInLink(served, token) }, json);
      }
      const { selfHostId } = await rig.call(HostRpc.list, {});
      const links = await loadDashboard()
        .serveDashboard(selfHostId, { port, publicUrl })
        .catch((error) => {
          throw explainPort(port, error);
        });
      const stopped = Promise.race(["SIGINT", "SIGTERM", "SIGHUP"].map((signal) => once(process, signal)));
      if (publicUrl) warn(warningsAbout(publicUrl));
      printLinks(links, json);
      if (!json)
        note(
          `Whoever has ${publicUrl ? "either address or the code" : "this address"} can act as you. Ctrl-C stops serving it.`,
        );
      if (open) openBrowser(links.url);
      await stopped;
    });
}
