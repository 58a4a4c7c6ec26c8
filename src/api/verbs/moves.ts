import { moveUnfinished } from "../client/move-unfinished.js";
import { RigError } from "../errors.js";
import { flag, host, required, text } from "../fields.js";
import type { Moved } from "../gen/rigmesh/v1/moves.js";
import { MoveRpc } from "../services.js";
import { verb } from "../verb.js";
import { FOR_OPERATORS } from "./common.js";

const OUTCOMES: Record<string, string> = {
  home: "its home has moved",
  unchanged: "it was there already",
  waiting: "it moves when your turn has ended",
};

function describe({ outcome, detail }: Moved): string {
  const result = OUTCOMES[outcome] ?? outcome;
  return detail ? `${result}: ${detail}` : result;
}

/** For a link that broke under the call, as with `--host`. A host that was down, or a move that was undone, is named in `host`. */
function lostSight(error: unknown): never {
  if (!(error instanceof RigError) || error.code !== "host_unreachable" || error.fields.host) throw error;
  throw moveUnfinished(error.message, "That does not call off a move that has begun.", { cause: error.code });
}

export const move = verb({
  rpc: MoveRpc.move,
  access: "manage",
  effect: "runs",
  // A turn can take hours.
  timeoutMs: 86_400_000,
  summary: "Take a seat, or a whole rig, to another host; its conversation and its work go with it",
  input: {
    name: required(text("a seat, a pool or a rig")),
    to: required(text("the host that it goes to")),
    now: flag("interrupt its turn instead of waiting for the end"),
    yes: flag("go on although the repository has a committed .env or secrets.yaml, or no login is found there"),
    host,
  },
  args: ["name"],
  run: async (input, { call }) => {
    const { moved } = await call(input).catch(lostSight);
    const failed = moved.find(({ outcome }) => outcome === "failed");
    if (!failed) return moved;
    const message = `${failed.name} has moved to ${failed.to}, and did not start there: ${failed.detail}`;
    throw new RigError(
      "seat_not_running",
      message,
      `Put that right and run \`rig restart ${failed.name}\`, or move it back.`,
      { moved },
    );
  },
  tool: FOR_OPERATORS,
  command: {
    examples: ["rig move shop --to build-1", "rig move dev-main@shop --to local --now"],
    text: (moved, { table }) =>
      table(
        moved,
        [
          ["NAME", ({ name }) => name],
          ["FROM", ({ from }) => from],
          ["TO", ({ to }) => to],
          ["RESULT", describe],
        ],
        "",
      ),
  },
  page: true,
});
