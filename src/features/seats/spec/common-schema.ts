import { choice, type DataOf, filled, flag, ignored, list, record, text } from "../../../platform/files/schema.js";
import { OCCASIONS, PHASES, RESTORE_POLICIES, RUNTIMES } from "./plan.js";

export const DRAFT = "http://json-schema.org/draft-07/schema#";

const DELIVERY_HINTS = ["auto", "guidance_merge", "skill_install", "send_text"] as const;
const ACTION_TYPES = ["send_text", "slash_command", "startup_proof"] as const;

/** What a member, a profile and an agent's defaults may each set. */
export const PREFERENCES = {
  runtime: choice("To run any other program, use `runtime: command` with `command: [program, argument]`.", RUNTIMES),
  model: text("The model, by the name that the agent's CLI knows."),
  effort: text("How hard the model thinks, such as `low` or `high`."),
};

export const RESTORE_POLICY = choice("What becomes of the conversation when the seat is restored.", RESTORE_POLICIES);
export const PATH = filled("A path, relative to this file.");
export const VERSION = text('A version, such as "0.2".');

const APPLIES_ON = list(
  "The launches it applies to, such as `[fresh_start]`. The default is both kinds.",
  choice("A kind of launch.", OCCASIONS),
);

export const STARTUP = record("What a seat is given when it starts: `files` and `actions`.", {
  files: list(
    "A list such as `[{ path: notes.md }]`.",
    record(
      "A file for the seat, such as `{ path: notes.md }`.",
      {
        path: PATH,
        delivery_hint: choice(
          "`auto` makes a SKILL.md a skill, other Markdown guidance, and sends the rest.",
          DELIVERY_HINTS,
        ),
        required: flag("If false, a missing file is left out.", { default: true }),
        applies_on: APPLIES_ON,
        ...ignored("kind", "orientation"),
      },
      ["path"],
    ),
  ),
  actions: list(
    "A list such as `[{ type: send_text, value: Hello }]`.",
    record(
      "Something to send, such as `{ type: send_text, value: Hello }`.",
      {
        type: choice("What kind of thing `value` is.", ACTION_TYPES),
        value: filled("The text or the command to send."),
        phase: choice("When it is sent. The default is `after_files`.", PHASES),
        idempotent: flag("Only if true is it sent again on restore.", { default: false }),
        applies_on: APPLIES_ON,
      },
      ["type", "value"],
    ),
  ),
});

export type Startup = DataOf<typeof STARTUP>;
export type StartupFile = NonNullable<Startup["files"]>[number];
export type Preferences = { [K in keyof typeof PREFERENCES]?: DataOf<(typeof PREFERENCES)[K]> };
