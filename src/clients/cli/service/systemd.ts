import { homedir } from "node:os";
import { join } from "node:path";
import { MALLOC_SETTINGS } from "../../../api/environment.js";
import type { Manager, Service, Step } from "./definition.js";

/** One word of a unit file: C escapes inside quotes, and `%` doubled because it starts a specifier. */
function quote(word: string): string {
  const escaped = word.replace(/["\\\n\r]/g, (char) => `\\x${char.charCodeAt(0).toString(16).padStart(2, "0")}`);
  return `"${escaped.replaceAll("%", "%%")}"`;
}

function unit({ argv, env }: Service): string {
  return `# Written by \`rig daemon install\`. Put changes of your own in a drop-in, with \`systemctl --user edit\`.
[Unit]
Description=rigmesh node
# A database that is late must not use up the restarts.
StartLimitIntervalSec=0

[Service]
# The colon keeps systemd from expanding a $ in these paths.
ExecStart=:${argv.map(quote).join(" ")}
${Object.entries({ ...MALLOC_SETTINGS, ...env })
  .map(([name, value]) => `Environment=${quote(`${name}=${value}`)}`)
  .join("\n")}
Restart=on-failure
RestartSec=2
# Only the node is signalled: tmux and the seats outlive a stop or a restart.
KillMode=process
# One agent that runs out of memory must not stop the node.
OOMPolicy=continue

[Install]
WantedBy=default.target
`;
}

export function systemd(service: Service, env: NodeJS.ProcessEnv): Manager {
  const name = `${service.name}.service`;
  const systemctl = (...args: string[]): Step => ({ argv: ["systemctl", "--user", ...args] });
  const linger: Step = {
    argv: ["loginctl", "--no-ask-password", "enable-linger"],
    ifRefused: 'It runs only while you are logged in. To start it at boot, run `sudo loginctl enable-linger "$USER"`.',
  };
  return {
    file: join(env.XDG_CONFIG_HOME || join(homedir(), ".config"), "systemd", "user", name),
    text: unit(service),
    probe: systemctl("show-environment").argv,
    install: [systemctl("daemon-reload"), systemctl("enable", name), systemctl("restart", name), linger],
    uninstall: [systemctl("disable", "--now", name)],
  };
}
