import type { Command } from "@commander-js/extra-typings";
import { visible } from "../../../base/visible.js";
import { readTranscript } from "../../core/transcripts.js";
import { output } from "../output.js";
import { hostOption, rig, verb, wholeNumber } from "../verb.js";

export function register(program: Command): void {
  verb(program, "transcript", "Print all that a seat has shown, also after it stopped", [
    "rig transcript dev-main@shop --tail 200",
    "rig transcript dev-main@shop@build-1 --grep 'FAIL|Error'",
  ])
    .argument("<seat>", "pod-member@rig, or pod-member@rig@host")
    .option("--tail <n>", "only the last lines, or the last matches", wholeNumber)
    .option("--grep <pattern>", "only lines that match this regular expression")
    .addOption(hostOption())
    .action(async (seat, options) => {
      const transcript = await readTranscript(rig, seat, options);
      output(options, transcript, () => visible(transcript.content));
    });
}
