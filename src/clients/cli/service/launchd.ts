import { homedir } from "node:os";
import { join } from "node:path";
import { nodeLog } from "../../../api/home.js";
import type { Manager, Service, Step } from "./definition.js";

function text(value: string): string {
  return `<string>${value.replace(/[&<>\r]/g, (char) => `&#${char.charCodeAt(0)};`)}</string>`;
}

/** `AbandonProcessGroup` leaves seats alive, and `Interactive` keeps macOS from throttling them as background work. */
function plist(label: string, { argv, env, home }: Service): string {
  const variables = Object.entries(env).map(([name, value]) => `<key>${name}</key>${text(value)}`);
  return `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>${text(label)}
  <key>ProgramArguments</key><array>${argv.map(text).join("")}</array>
  <key>EnvironmentVariables</key><dict>${variables.join("")}</dict>
  <key>StandardErrorPath</key>${text(nodeLog(home))}
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>AbandonProcessGroup</key><true/>
  <key>ProcessType</key><string>Interactive</string>
</dict>
</plist>
`;
}

export function launchd(service: Service): Manager {
  const label = `local.${service.name}`;
  const domain = `gui/${process.getuid?.()}`;
  const file = join(homedir(), "Library", "LaunchAgents", `${label}.plist`);
  // It fails if the service is not loaded, which is as good.
  const unload: Step = { argv: ["launchctl", "bootout", `${domain}/${label}`], ifRefused: "" };
  return {
    file,
    text: plist(label, service),
    probe: ["launchctl", "print", domain],
    install: [unload, { argv: ["launchctl", "bootstrap", domain, file] }],
    uninstall: [unload],
  };
}
