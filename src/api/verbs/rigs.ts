import { unlessRemote } from "../client/node-client.js";
import { withoutVariables } from "../environment.js";
import { RigError } from "../errors.js";
import { directory, flag, host, no, required, seat, text } from "../fields.js";
import { Starter } from "../gen/rigmesh/v1/starters.js";
import { SeatRpc, StarterRpc } from "../services.js";
import { group, verb } from "../verb.js";
import { FOR_OPERATORS, FOR_PEOPLE, NEEDS_FILES } from "./common.js";

/** Hundreds of seats on a small machine take minutes. */
const lifecycle = { access: "manage", effect: "runs", timeoutMs: 3_600_000, tool: FOR_OPERATORS, command: {} } as const;

export const up = verb({
  ...lifecycle,
  rpc: SeatRpc.up,
  summary: "Start a rig, or bring a running one in line with its file",
  input: {
    target: text("a file, a known rig or a starter (default: rig.yaml here)"),
    cwd: text("run every seat in this folder"),
    plan: flag("show what would be done, and do nothing"),
    fresh: flag("start seats anew instead of restoring them"),
    yes: flag("remove seats that the file no longer has"),
    all: flag("restore every rig that was up, as after a reboot"),
    directory,
    host,
  },
  args: ["target"],
  run: async ({ directory, ...input }, { call, client, options }) => {
    if (input.all && (input.target || input.cwd)) {
      throw new RigError("invalid_argument", "--all takes neither a rig nor --cwd.", "Run `rig up --all` by itself.");
    }
    return (await call({ ...input, ...unlessRemote(options.host, withoutVariables(client.env, []), directory) })).rigs;
  },
  page: NEEDS_FILES,
});

export const down = verb({
  ...lifecycle,
  rpc: SeatRpc.down,
  summary: "Stop a rig; all that it started ends, and waiting work stays",
  input: { name: required(text("the rig")), delete: flag("forget the rig as well"), host },
  args: ["name"],
  run: (input, { call }) => call(input),
  page: no("The page could not start the rig again."),
});

export const restart = verb({
  ...lifecycle,
  rpc: SeatRpc.restart,
  summary: "Restart a seat as its file now describes it",
  input: { seat, fresh: flag("start it anew instead of restoring it"), host },
  args: ["seat"],
  run: (input, { call, client, options: { target } }) =>
    call({ ...input, ...unlessRemote(target?.host ?? target?.suffix, withoutVariables(client.env, [])) }),
  page: true,
  pageFailure: ({ outcome, sessionName, detail }) =>
    outcome === "failed"
      ? new RigError("seat_not_running", `${sessionName} did not start: ${detail}`, "Its pane may show why.")
      : undefined,
});

export const validate = verb({
  rpc: SeatRpc.validate,
  access: "local",
  effect: "reads",
  summary: "Check a rig file; one with errors fails with `invalid_file`, which lists them",
  input: { target: text("the file to check (default: rig.yaml here)"), directory },
  args: ["target"],
  run: ({ target, directory = process.cwd() }, { call, client }) =>
    call({ target, directory, searchPath: client.env.PATH, env: withoutVariables(client.env, []) }),
  tool: FOR_PEOPLE,
  command: {},
});

const starters = { rpc: StarterRpc.list, access: "local", effect: "reads", tool: FOR_PEOPLE } as const;

export const specs = group("Browse the starter rigs; `rig up NAME` boots one in this folder", {
  list: verb({
    ...starters,
    summary: "List the starters",
    input: {},
    run: async (_input, { call }) => (await call({})).starters.map(({ source: _givenByShow, ...starter }) => starter),
    command: {
      words: "specs ls",
      alias: "list",
      examples: ["rig specs ls"],
      text: (starters, { table }) =>
        table(
          starters,
          [
            ["NAME", (starter) => starter.name],
            ["SEATS", (starter) => starter.seats.length],
            ["RUNTIME", (starter) => [...new Set(starter.seats.map(({ runtime }) => runtime))].join(", ")],
            ["SUMMARY", (starter) => starter.summary],
          ],
          "",
        ),
    },
  }),

  show: verb({
    ...starters,
    summary: "Print a starter's rig file",
    input: { name: required(text("the starter")) },
    args: ["name"],
    run: async (input, { call }) => Starter.fromPartial((await call(input)).starters[0] ?? {}),
    command: {
      examples: ["rig specs show pair"],
      text: ({ file, source }, { paint }) => `${paint("dim", `# ${file}`)}\n${source.trimEnd()}`,
    },
  }),
});
