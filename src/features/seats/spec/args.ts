import { AGENT_CLIS } from "../../../api/agent-clis.js";
import type { Member } from "./members.js";
import type { RuntimeName } from "./plan.js";

const CHOOSES = "A seat keeps its own conversation; `rig adopt` gives it another.";
const ENDS = "A seat's agent stays open; send it the prompt instead.";
const FOLDER = "Use the member's `cwd` and `worktree`.";

/** Flags that would undo what makes the agent a seat, each with what to do instead. */
const RESERVED: Partial<Record<RuntimeName, Array<[flags: string, hint: string]>>> = {
  "claude-code": [
    ["-r --resume -c --continue --session-id --fork-session --no-session-persistence", CHOOSES],
    ["-p --print --bg --background", ENDS],
    ["-w --worktree", FOLDER],
    ["--settings", "It would replace the seat's own. Give them as a `claude_settings_fragment`."],
    ["--append-system-prompt --append-system-prompt-file", "It would replace the briefing. Use `role` or guidance."],
  ],
  codex: [
    ["resume fork --last --remote", CHOOSES],
    ["exec", ENDS],
    ["-C --cd --worktree", FOLDER],
  ],
  pi: [
    ["-r --resume -c --continue --session --session-id --fork --no-session", CHOOSES],
    ["-p --print", ENDS],
    ["--session-dir", "Set PI_CODING_AGENT_SESSION_DIR in `env`, where rigmesh sees it too."],
  ],
};

/** `command` is for programs of the user's own, and `args` for the agents, whose command lines are ours. */
export function checkArguments({ spec, place, logicalId }: Member, runtime: RuntimeName): void {
  const { file, at } = place;
  if (!(runtime in AGENT_CLIS)) {
    const hint = "A program's own arguments go in `command`, as in `[python3, -i]`.";
    if (spec.args) file.error([...at, "args"], `"args" is for an agent, and ${logicalId} is a ${runtime}.`, hint);
    return;
  }
  if (spec.command) {
    const hint =
      "To add flags to its command line, use `args: [--flag, value]`. To run another program, drop `runtime`.";
    file.error([...at, "command"], `${logicalId} runs ${runtime}, which takes no "command".`, hint);
  }
  for (const [index, word] of (spec.args ?? []).entries()) {
    const [flag = ""] = word.split("=", 1);
    const [, hint] = RESERVED[runtime]?.find(([flags]) => flags.split(" ").includes(flag)) ?? [];
    if (hint) file.error([...at, "args", index], `A seat cannot be given ${flag}.`, hint);
    else if (/^--?[\w-]+\s/.test(word)) {
      const split = "Each argument is its own item: `[--add-dir, ../docs]`.";
      file.error([...at, "args", index], `${JSON.stringify(word)} would be passed as one argument.`, split);
    }
  }
}
