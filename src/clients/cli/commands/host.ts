import { resolve } from "node:path";
import { type Command, Option } from "@commander-js/extra-typings";
import { oneOf, RigError } from "../../../api/errors.js";
import { HostRpc, NodeRpc } from "../../../api/services.js";
import { printChecks } from "../checks.js";
import { readText } from "../input.js";
import { age, output, paintState, plural, table, withProgress } from "../output.js";
import { rig, verb } from "../verb.js";

const LONGEST_TOKEN_BYTES = 4096;
const FIRST_CONTACT_MS = 1000;

/** The token behind `env:NAME` or `file:PATH`. */
async function tokenAt(pointer: string): Promise<string> {
  if (pointer.startsWith("file:")) return readText(pointer.slice("file:".length), "token", LONGEST_TOKEN_BYTES);
  const token = process.env[pointer.slice("env:".length)];
  if (token) return token;
  // What was typed may be the token itself, so it is not repeated.
  throw new RigError(
    "invalid_argument",
    "The variable that --bearer-env names is not set.",
    "Export the other host's token in a variable, and give that variable's name.",
  );
}

function pointerFrom({ bearerEnv, bearerFile }: { bearerEnv?: string; bearerFile?: string }): string {
  if (bearerEnv !== undefined) return `env:${bearerEnv}`;
  if (bearerFile !== undefined) return `file:${bearerFile === "-" ? bearerFile : resolve(bearerFile)}`;
  throw new RigError(
    "invalid_argument",
    "Pairing needs the other host's token.",
    "Add --bearer-env NAME or --bearer-file PATH.",
  );
}

function registerAdd(host: Command): void {
  verb(host, "add", "Link this host and another, in both directions", [
    "rig host add --url http://build-1:7433 --bearer-env RIG_TOKEN",
    "rig host add --url http://10.0.0.7:7433 --id build --bearer-file ~/.rig-token",
  ])
    .option("--url <url>", "where the other node listens")
    .option("--id <alias>", "a second name for it; its own id is read from it")
    .option("--transport <word>", "http or grpc; both mean gRPC over TLS", "grpc")
    .addOption(new Option("--target <address>").hideHelp())
    .addOption(new Option("--bearer-env <name>", "the variable that holds its token").conflicts("bearerFile"))
    .option("--bearer-file <path>", "the file that holds its token")
    .action(async (options) => {
      const { url, id, transport, target } = options;
      if (transport === "ssh" || url?.startsWith("ssh:")) {
        const tunnel = `ssh -N -L 7434:127.0.0.1:7433 ${target ?? "USER@HOST"}`;
        throw new RigError(
          "invalid_argument",
          "There is no ssh transport.",
          `Open a tunnel with \`${tunnel}\`, then use --url http://127.0.0.1:7434.`,
        );
      }
      oneOf("transport", transport, ["http", "grpc"]);
      if (url === undefined)
        throw new RigError("invalid_argument", "There is no address to link to.", "Add --url http://HOST:7433.");
      const tokenPointer = pointerFrom(options);
      const adding = rig.call(HostRpc.add, { url, id, tokenPointer, token: await tokenAt(tokenPointer) });
      const { host: added, alreadyLinked } = await withProgress("Pairing", adding);
      output(
        options,
        { ...added, alreadyLinked },
        () =>
          `${alreadyLinked ? "Still linked" : "Linked"} to ${added?.id} at ${added?.url}; the link is ${added?.status}.`,
      );
    });
}

export function register(program: Command): void {
  const host = program.command("host").description("Link this host to others");
  registerAdd(host);

  verb(host, "ls", "List the linked hosts", ["rig host ls --json"])
    .alias("list")
    .action(async (options) => {
      const { hosts } = await rig.call(HostRpc.list, { waitMs: FIRST_CONTACT_MS });
      output(options, hosts, () =>
        table(
          hosts,
          [
            ["ID", ({ id, aliases }) => (aliases.length > 0 ? `${id} (${aliases.join(", ")})` : id)],
            ["STATUS", ({ status }) => status, paintState],
            ["SEEN", ({ lastSeen }) => age(lastSeen)],
            ["RTT", ({ rttMs }) => rttMs && `${rttMs.toFixed(1)} ms`],
            ["BACKLOG", ({ backlog }) => backlog],
            ["MAY MANAGE", ({ manage }) => (manage ? "yes" : "no")],
            ["URL", ({ url }) => url],
          ],
          "No host is linked. Add one with `rig host add`.",
        ),
      );
    });

  verb(host, "id", "Print this host's id", ["rig host id"]).action(async (options) => {
    const { selfHostId, selfHostIdSource } = await rig.call(NodeRpc.status, {});
    output(options, { id: selfHostId, selfHostId, selfHostIdSource }, () => selfHostId);
  });

  verb(host, "rm", "Cut the link to a host, and forget its key", ["rig host rm build-1"])
    .alias("remove")
    .argument("<id>", "the host's id or alias")
    .option("--force", "give up the work that waits for it, and tell each sender")
    .action(async (id, options) => {
      const removed = await withProgress(
        "Removing",
        rig.call(HostRpc.remove, { id, force: options.force }, { timeoutMs: 3_600_000 }),
      );
      output(options, removed, () =>
        [
          `Removed ${removed.id}.`,
          removed.abandoned > 0 && `Gave up ${plural(removed.abandoned, "waiting record")}; each sender has been told.`,
          removed.pairingClosed &&
            "It may still know this host's token, so no new host can pair until you restart the node with another OPENRIG_AUTH_BEARER_TOKEN.",
        ]
          .filter(Boolean)
          .join("\n"),
      );
    });

  verb(host, "allow", "Set what a linked host may do here", [
    "rig host allow build-1 manage",
    "rig host allow build-1 basic",
  ])
    .argument("<id>", "the host's id or alias")
    .argument("<level>", "manage: also start and stop things, and type with --raw; basic: only what any peer may")
    .action(async (id, level, options) => {
      const allowed = await rig.call(HostRpc.allow, {
        id,
        manage: oneOf("level", level, ["manage", "basic"]) === "manage",
      });
      output(options, allowed, () => `${allowed.id} may ${allowed.manage ? "now" : "not"} manage this host.`);
    });

  verb(host, "doctor", "Test the way to a linked host, and say how to mend it", ["rig host doctor build-1"])
    .argument("<id>", "the host's id or alias")
    .action(async (id, options) => {
      const { hosts } = await rig.call(HostRpc.list, {});
      const pointer = hosts.find((linked) => linked.id === id || linked.aliases.includes(id))?.bearer;
      // A link no longer needs its token, so one that has gone is no finding.
      const token = pointer && pointer !== "file:-" ? await tokenAt(pointer).catch(() => undefined) : undefined;
      printChecks(options, (await withProgress("Testing", rig.call(HostRpc.diagnose, { id, token }))).checks);
    });
}
