import { basename } from "node:path";
import type { Process } from "../../../platform/process/processes.js";
import { fileOf } from "../../../platform/process/terminal-input.js";

/** How a program that can run what is typed at it is told to do something else. */
interface Interpreter {
  name: RegExp;
  /** Options that give it its program, so that it shows no prompt. */
  runs: RegExp;
  /** Options that make it read its input as a program all the same. */
  prompts: RegExp;
  /** Options that are followed by a value. */
  valued?: RegExp;
}

const SHELL = /^(r?ba|da|a|z|m?k|t?c|fi|ya|el?v?i|xon|pw)?sh$|^nu$/;
const INTERPRETERS: Interpreter[] = [
  {
    name: SHELL,
    runs: /^-[a-zA-Z]*c|^--command/,
    prompts: /^-[a-zA-Z]*s/,
    valued: /^[-+][a-zA-Z]*[oO]$|^--(rcfile|init-file)$/,
  },
  { name: /^(python|pypy)$/i, runs: /^-[a-zA-Z]*[cm]/, prompts: /^-[a-zA-Z]*i/, valued: /^-[WX]$/ },
  {
    name: /^(node|nodejs|tsx|ts-node)$/,
    runs: /^-(e|p|-eval|-print)/,
    prompts: /^-(i|-interactive)$/,
    valued: /^-(r|-require|-import)$/,
  },
  { name: /^(perl|ruby|php|lua|luajit|julia|tclsh|deno|guile|R)$/, runs: /^-[a-zA-Z]*[eEr]$/, prompts: /^-[adi]$/ },
];
/** These run what is typed, here or elsewhere, whatever their arguments. */
const ALWAYS =
  /^([ib]python|ptpython|irb|pry|ghci|iex|erl|jshell|psql|mysql|mariadb|sqlite|mongosh|redis-cli|gdb|lldb|telnet|mosh(-client)?|tmux(: client)?|screen)$/;
const PYTHON_CONSOLES = /^(code|asyncio|pdb|IPython)$/;
/** These run the command at the end of their arguments. */
const LAUNCHERS = /^(env|sudo|doas|nice|nohup|setsid|stdbuf|timeout|rlwrap|busybox|ssh|docker|podman|kubectl)$/;
const SSH_VALUED = /^-[a-zA-Z]*[BbcDEeFIiJLlmOoPpQRSWw]$/;

/** `/usr/bin/python3.12` and `-bash` are `python` and `bash`. */
function programName(word: string): string {
  return basename(word).replace(/^-|[\d.]+$/g, "");
}

function sshOpensShell(args: string[]): boolean {
  const operands = args.filter((arg, index) => !arg.startsWith("-") && !SSH_VALUED.test(args[index - 1] ?? ""));
  return operands.length === 1 && !args.some((arg) => /^-[a-zA-Z]*[NW]$/.test(arg));
}

function readsProgram([program = "", ...args]: string[]): boolean {
  const name = programName(program);
  const interpreter = INTERPRETERS.find((each) => each.name.test(name));
  if (!interpreter) return ALWAYS.test(name);
  for (let index = 0; index < args.length; index++) {
    const arg = args[index] ?? "";
    if (arg === "-" || arg === "/dev/stdin" || arg === "repl" || interpreter.prompts.test(arg)) return true;
    if (interpreter.runs.test(arg)) return arg.endsWith("m") && PYTHON_CONSOLES.test(args[index + 1] ?? "");
    if (interpreter.valued?.test(arg)) index++;
    // The first operand is a script, which may itself be a console.
    else if (!/^[-+]/.test(arg)) return ALWAYS.test(programName(arg));
  }
  return true;
}

/** Whether this command line starts a shell or an interpreter that runs what is typed. */
export function isShellCommand(argv: string[]): boolean {
  const [program = "", ...args] = argv;
  const name = programName(program);
  if (!LAUNCHERS.test(name)) return readsProgram(argv);
  if (name === "ssh" && sshOpensShell(args)) return true;
  // Each launcher has options of its own, so the command is taken to begin at the first word that names an interpreter.
  const words = name === "ssh" ? args.flatMap((arg) => arg.split(/\s+/)) : args;
  const start = words.findIndex((word) => /^[^-]/.test(word) && !word.includes("=") && readsProgram([word]));
  return start >= 0 && readsProgram(words.slice(start));
}

/** Whether what is typed into a pane with these processes would reach a shell or an interpreter. */
export function shellReadsInput(processes: Process[], tty: string): boolean {
  return processes.some(({ pid, parent, foreground, argv }) => {
    if (!foreground || !isShellCommand(argv())) return false;
    const input = fileOf(pid, 0);
    if (input === "" || input === tty) return true;
    // A program may keep a shell of its own on a pipe or another terminal. These parents pass the pane's input on to it.
    const [parentProgram = ""] = processes.find((each) => each.pid === parent)?.argv() ?? [];
    const name = programName(parentProgram);
    return input !== "/dev/null" && (SHELL.test(name) || /^(script|sudo|su|rlwrap|expect)$/.test(name));
  });
}

/** For a shell that no command line shows: one on another machine, or a console inside a script. */
export function isShellPrompt(line: string, processes: Process[]): boolean {
  if (/(^|[^#$])[$#] $|^(\(Pdb\+*\)|ipdb>|In \[\d+\]:|irb\(.*>) $/.test(line.slice(-200))) return true;
  // Chat programs use this prompt too.
  return line === ">>> " && processes.some(({ argv }) => /^(python|pypy|ssh)$/i.test(programName(argv()[0] ?? "")));
}

export function shellRefusal(seat: string): { message: string; hint: string } {
  return {
    message: `${seat} is a terminal: its shell or interpreter would run a message as commands.`,
    hint: `To type into it, use \`rig send ${seat} --raw "..."\`.`,
  };
}
