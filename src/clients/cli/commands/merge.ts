import type { Command } from "@commander-js/extra-typings";
import * as verbs from "../../../api/verbs/merges.js";
import { visible } from "../../../base/visible.js";
import { addCommands, noFlags, onCommand } from "../declared.js";
import { note } from "../output.js";
import { rig } from "../verb.js";

export function register(program: Command): void {
  addCommands(program, verbs);

  onCommand(verbs.merge, noFlags, async ({ given, show }, { json }) => {
    let last = "";
    const onProgress = (line: string): void => {
      if (line !== last && !json) note(visible(line));
      last = line;
    };
    show(await verbs.merge.perform(rig, given, { onProgress }));
  });
}
