// The program in a `stub` seat. A host may run hundreds, so it loads next to nothing and keeps no timer.
import { appendFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { SEAT_NAME_VARIABLE } from "../../../../api/environment.js";
import { visible } from "../../../../base/visible.js";
import { InputLine } from "./keys.js";
import { BUSY_TITLE, LOG_VARIABLE, parseScript, SCRIPT_VARIABLE, type Step } from "./script.js";

const PROMPT = "> ";
const CLEAR_LINE = "\r\x1b[K";
const DRAFT_COLUMNS = 60;

const seat = process.env[SEAT_NAME_VARIABLE] ?? "stub";
const logFolder = process.env[LOG_VARIABLE];
const steps = parseScript(process.env[SCRIPT_VARIABLE]);
const input = new InputLine();
const waiting: string[] = [];
let busy = false;

function promptLine(): string {
  return CLEAR_LINE + PROMPT + input.draft.slice(-DRAFT_COLUMNS).replace(/\p{Cc}/gu, "·");
}

function show(text: string): void {
  process.stdout.write(`${CLEAR_LINE}${visible(text)}\n\n${promptLine()}`);
}

async function reply(submission: string, text: string): Promise<void> {
  const sender = /\n↩ Reply: rig send (\S+) "\.\.\."$/.exec(submission)?.[1];
  if (!sender) return;
  const { execFile } = await import("node:child_process");
  await new Promise<void>((done) => {
    execFile("rig", ["send", "--", sender, text], (error, stdout) => done(show((error?.message ?? stdout).trim())));
  });
}

async function perform(step: Step, submission: string): Promise<void> {
  if (step.action === "show") return;
  process.stdout.write(`\x1b]2;${BUSY_TITLE}\x07`);
  if (step.action === "reply") await reply(submission, step.text);
  if (step.action === "stall") await new Promise((done) => setTimeout(done, step.durationMs));
  if (step.action === "exit") process.exit(step.code);
  process.stdout.write("\x1b]2;idle\x07");
}

async function work(): Promise<void> {
  busy = true;
  for (let submission = waiting.shift(); submission !== undefined; submission = waiting.shift()) {
    if (logFolder) appendFileSync(join(logFolder, `${seat}.jsonl`), `${JSON.stringify(submission)}\n`);
    show(submission);
    const step = steps.length > 1 ? steps.shift() : steps[0];
    if (step) await perform(step, submission);
  }
  busy = false;
}

if (logFolder) mkdirSync(logFolder, { recursive: true });
process.stdin.setRawMode(true).setEncoding("utf8");
process.stdin.on("data", (chunk: string) => {
  waiting.push(...input.feed(chunk));
  if (waiting.length > 0 && !busy) void work();
  else process.stdout.write(promptLine());
});
process.stdout.write(`${seat} is a stub: it shows what it is sent and calls no model.\n\n${PROMPT}\x1b[?2004h`);
