import { resolve } from "node:path";
import { type Command, Option } from "@commander-js/extra-typings";
import { oneOf, RigError } from "../../../api/errors.js";
import { HostRpc } from "../../../api/services.js";
import { host } from "../../../api/verbs/hosts.js";
import { printChecks } from "../checks.js";
import { addCommands, noFlags, onCommand, withoutMandatoryFlags } from "../declared.js";
import { readText, textFrom } from "../input.js";
import { rig } from "../verb.js";

const LONGEST_TOKEN_BYTES = 4096;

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

export function register(program: Command): void {
  addCommands(program, { host });

  // A code that was pasted with breaks, or with its command, arrives as several words.
  let words: () => string[];
  onCommand(
    host.join,
    (command) => {
      words = () => command.args;
      return command;
    },
    async ({ perform, show }) => show(await perform({ code: await textFrom(words().join(" "), undefined, "code") })),
  );

  onCommand(
    host.add,
    (command) =>
      withoutMandatoryFlags(command)
        .option("--transport <word>", "http or grpc; both mean gRPC over TLS", "grpc")
        .addOption(new Option("--target <address>").hideHelp())
        .addOption(new Option("--bearer-env <name>", "the variable that holds its token").conflicts("bearerFile"))
        .option("--bearer-file <path>", "the file that holds its token"),
    async ({ given: { url }, perform, show }, flags) => {
      if (flags.transport === "ssh" || url?.startsWith("ssh:")) {
        const tunnel = `ssh -N -L 7434:127.0.0.1:7433 ${flags.target ?? "USER@HOST"}`;
        const hint = `Open a tunnel with \`${tunnel}\`, then use --url http://127.0.0.1:7434.`;
        throw new RigError("invalid_argument", "There is no ssh transport.", hint);
      }
      oneOf("transport", flags.transport, ["http", "grpc"]);
      if (url === undefined)
        throw new RigError("invalid_argument", "There is no address to link to.", "Add --url http://HOST:7433.");
      const tokenPointer = pointerFrom(flags);
      show(await perform({ tokenPointer, token: await tokenAt(tokenPointer) }));
    },
  );

  onCommand(host.doctor, noFlags, async ({ given: { id = "" }, perform }, flags) => {
    const { hosts } = await rig.call(HostRpc.list, {});
    const pointer = hosts.find((linked) => linked.id === id || linked.aliases.includes(id))?.bearer;
    // A link no longer needs its token, so one that has gone is no finding.
    const token = pointer && pointer !== "file:-" ? await tokenAt(pointer).catch(() => undefined) : undefined;
    printChecks(flags, await perform({ token }));
  });
}
