import type { Command } from "@commander-js/extra-typings";
import { attach } from "../../../api/client/attachments.js";
import type { Refused, Sent, SentToMany } from "../../../api/client/receipts.js";
import { RigError } from "../../../api/errors.js";
import { shortId } from "../../../api/ids.js";
import { namesakeNotes } from "../../../api/verbs/common.js";
import * as verbs from "../../../api/verbs/messages.js";
import { visible } from "../../../base/visible.js";
import { addCommands } from "../declared.js";
import { textFrom } from "../input.js";
import { note, output, paintState, withProgress } from "../output.js";
import { allHostsOption, commaList, hostOption, repeated, rig, sourceOption, verb } from "../verb.js";

/** A message may well begin with a dash, so a word that is not one of our flags is text. */
function messageVerb(program: Command, name: string, description: string, examples: string[]) {
  return verb(program, name, description, examples)
    .helpOption(false)
    .allowUnknownOption()
    .option("--rig <name>", "every agent seat of this rig")
    .option("--pod <id>", "every agent seat of this pod")
    .addOption(hostOption("the linked host that the seats are on"))
    .option("--file <path>", "read the text from a file")
    .option("--attach <path>", attach.help, repeated)
    .option("--verify", "wait up to 20 s for the delivery, and exit 1 without it")
    .option("--id <id>", "your own id for the message, which makes a repeat harmless")
    .addOption(sourceOption());
}

function usage(message: string, command: string): RigError {
  return new RigError("invalid_argument", message, `See \`rig ${command} --help\`.`);
}

async function bodyFrom(words: string[], file: string | undefined, command: string): Promise<string> {
  if (words.length > 1) {
    const flag = words.find((word) => /^--\w[\w-]*$/.test(word));
    throw usage(flag ? `Unknown option '${flag}'.` : "The text must be one argument: put it in quotes.", command);
  }
  const body = await textFrom(words[0], file, "message");
  if (body === undefined) throw usage("There is no text to send.", command);
  return body;
}

function wantsHelp([first]: string[]): boolean {
  return (first === "--help" || first === "-h") && !process.argv.includes("--");
}

function line(result: Sent | Refused): string {
  if ("error" in result)
    return `${paintState("failed")} ${visible(`${result.sessionName}: ${result.message} ${result.hint}`)}`;
  const { status, sessionName, host, id, reason } = result;
  const why = reason ?? (status === "queued" ? `it goes when ${host} answers` : undefined);
  return `${paintState(status)} ${sessionName} on ${host} (msg ${shortId(id)})${why ? `: ${visible(why)}` : ""}`;
}

function finish(options: { json?: boolean; verify?: boolean }, value: Sent | SentToMany): void {
  const results = "results" in value ? value.results : [value];
  for (const result of results)
    if (!("error" in result)) namesakeNotes(result.sessionName, result.namesakes).forEach(note);
  const verified = results.every(({ status }) => status === "delivered");
  if (results.some(({ ok }) => !ok) || (options.verify && !verified)) process.exitCode = 1;
  output(options, options.verify ? { ...value, verified } : value, () => {
    const lines = results.length > 0 ? results.map(line) : ["There is no other agent seat in that scope."];
    return [...lines, ...(options.verify ? [`Verified: ${verified ? "yes" : "no"}`] : [])].join("\n");
  });
}

export function register(program: Command): void {
  addCommands(program, verbs);

  messageVerb(program, "send", "Send a message to a seat, here or on a linked host", [
    'rig send dev-main@shop "The build is green"',
    "rig send dev-main@shop@build-1 --file review.md --verify",
    'rig send dev-main@shop@build-1 "Please review" --attach review.md',
    "git diff | rig send --to dev-main@shop,dev-qa@shop -",
  ])
    .usage("<seat> <text>")
    .argument("[seat text...]", "pod-member@rig or pod-member@rig@host, then the text; - reads it from stdin")
    .option("--to <seats>", "several seats, separated by commas", commaList)
    .option("--raw", "type the text with no envelope, as into a terminal seat")
    .action(async (words, options, command) => {
      if (wantsHelp(words)) command.help();
      const scoped = options.rig !== undefined || options.pod !== undefined;
      if (scoped && (options.to || options.raw)) throw usage("--rig and --pod go with neither --to nor --raw.", "send");
      const target = scoped || options.to ? undefined : words.shift();
      if (!scoped && !options.to?.length && target === undefined) throw usage("There is no seat to send to.", "send");
      const message = { ...options, text: await bodyFrom(words, options.file, "send") };
      const sending: Promise<Sent | SentToMany> =
        target !== undefined
          ? verbs.send.perform(rig, { ...message, to: target })
          : options.to
            ? verbs.sendToEach.perform(rig, { ...message, to: options.to })
            : verbs.broadcast.perform(rig, message);
      finish(options, await withProgress("Sending", sending));
    });

  messageVerb(program, "broadcast", "Send a message to every other agent seat in a scope", [
    'rig broadcast "Freeze at five" --rig shop',
    'rig broadcast "Main is red" --all-hosts',
  ])
    .usage("[options] <text>")
    .argument("[text...]", "the text; - reads it from stdin")
    .addOption(allHostsOption())
    .action(async (words, options, command) => {
      if (wantsHelp(words)) command.help();
      const text = await bodyFrom(words, options.file, "broadcast");
      finish(options, await withProgress("Sending", verbs.broadcast.perform(rig, { ...options, text })));
    });
}
