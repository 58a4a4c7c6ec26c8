// The program in a `stub` seat. A host may run hundreds, so it loads next to nothing and keeps no timer while idle.
import { appendFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { SEAT_NAME_VARIABLE } from "../../../../api/environment.js";
import { visible } from "../../../../base/visible.js";
import { StubAgent } from "./agent.js";
import { InputLine } from "./keys.js";
import { print, printTogether } from "./output.js";
import { CONTROL_KEYS } from "./protocol.js";
import { LOG_VARIABLE, PLACE_VARIABLE, parseScript, SCRIPT_VARIABLE } from "./script.js";

const PROMPT = "> ";
const CLEAR_LINE = "\r\x1b[K";
const DRAFT_COLUMNS = 60;

const seat = process.env[SEAT_NAME_VARIABLE] ?? "stub";
const logFolder = process.env[LOG_VARIABLE];
const input = new InputLine();

function promptLine(): string {
  return CLEAR_LINE + PROMPT + input.draft.slice(-DRAFT_COLUMNS).replace(/\p{Cc}/gu, "·");
}

function show(text: string): void {
  print(`${CLEAR_LINE}${visible(text)}\n\n${promptLine()}`);
}

function read(submission: string): void {
  if (logFolder) appendFileSync(join(logFolder, `${seat}.jsonl`), `${JSON.stringify(submission)}\n`);
  show(submission);
}

const agent = new StubAgent(parseScript(process.env[SCRIPT_VARIABLE]), process.env[PLACE_VARIABLE] ?? "", show, read);

if (logFolder) mkdirSync(logFolder, { recursive: true });
process.stdin.setRawMode(true).setEncoding("utf8");
process.stdin.on("data", (chunk: string) => {
  // A paste never holds a control character.
  if (chunk.includes(CONTROL_KEYS.interrupt.byte)) agent.interrupt();
  if (chunk.includes(CONTROL_KEYS.compact.byte)) agent.compact();
  if (chunk.includes(CONTROL_KEYS.dismissLimit.byte)) agent.dismissLimit();
  if (agent.dialog?.takesKey(chunk)) return;
  printTogether(() => {
    for (const submission of input.feed(chunk)) agent.submit(submission);
    print(promptLine());
  });
});
print(`${seat} is a stub: it shows what it is sent and calls no model.\n\n${PROMPT}\x1b[?2004h`);
