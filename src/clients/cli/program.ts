import { Command, CommanderError } from "@commander-js/extra-typings";
import { type ErrorCode, RigError } from "../../api/errors.js";
import { VERSION } from "../../base/version.js";
import { sharedFlagsEnd, splitCommand } from "./command-line.js";
import { COMMANDS } from "./commands.js";
import { addCommands, finishCommands } from "./declared.js";
import { HELP, placeInHelp } from "./help.js";
import { noteFailure, print, toJson } from "./output.js";

const BROKEN: ErrorCode[] = ["node_unreachable", "database_unavailable", "internal"];

function writesCommands(module: object): module is { register(program: Command): void } {
  return "register" in module;
}

/** Loads only the module behind `word`, or every module if none has it: start-up is most of a command's time. */
async function loadCommands(word = ""): Promise<Command> {
  const program = new Command("rig")
    .description("Teams of AI agents in tmux on many machines. Work arrives once, in order, under a proven origin")
    .version(VERSION, "-V, --version", "print the version")
    .helpOption("-h, --help", "show this help")
    .configureHelp(HELP)
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ outputError: () => {} });
  if (word === "--version" || word === "-V") return program;
  const wanted = COMMANDS.filter(([words]) => words.includes(word));
  for (const [[first = ""], load] of wanted.length > 0 ? wanted : COMMANDS) {
    const module = await load();
    const known = program.commands.length;
    if (writesCommands(module)) module.register(program);
    else addCommands(program, module);
    for (const command of program.commands.slice(known)) placeInHelp(command.name(), first);
  }
  return program;
}

/** Every command, or those of the module behind `word`, with all their flags. */
export async function buildProgram(word?: string): Promise<Command> {
  const program = await loadCommands(word);
  finishCommands(program);
  return program;
}

function usageFailure(error: CommanderError, path: string[]): RigError {
  const [problem = "", suggestion] = error.message.replace(/^error: /, "").split("\n");
  const sentence = `${problem.charAt(0).toUpperCase()}${problem.slice(1)}`.replace(/\.?$/, ".");
  const hint = `${suggestion ? `${suggestion.slice(1, -1)} ` : ""}See \`${["rig", ...path].join(" ")} --help\`.`;
  return new RigError("invalid_argument", sentence, hint);
}

/** Runs one command line and sets the exit code. An action may set it to 1 or 3 itself, having printed its result. */
export async function run(args: string[]): Promise<void> {
  const program = await loadCommands(args[sharedFlagsEnd(args, 0)]);
  const { path, rest } = splitCommand(program, args);
  // `rig help ps` and `rig queue help list` name their command after that word.
  finishCommands(program, rest.includes("help") ? undefined : path);
  try {
    await program.parseAsync([...path, ...rest], { from: "user" });
  } catch (thrown) {
    if (thrown instanceof CommanderError && /^commander\.(help|version)/.test(thrown.code)) {
      process.exitCode = thrown.exitCode;
      return;
    }
    const error = thrown instanceof CommanderError ? usageFailure(thrown, path) : RigError.from(thrown);
    const flags = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
    if (flags.includes("--json")) print(toJson(error));
    else noteFailure(error);
    process.exitCode = BROKEN.includes(error.code) ? 2 : 1;
  }
}
