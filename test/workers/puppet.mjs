// A worker that does what each input says. `plan` holds what to do on each attempt; its last entry repeats.
import { spawn } from "node:child_process";
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const say = (reply) => console.log(JSON.stringify(reply));

for await (const line of createInterface({ input: process.stdin })) {
  const { id, task_id, input } = JSON.parse(line);
  const { plan = ["echo"], gate, log = [], output = { task_id, input } } = input;
  const child = plan.includes("hang") ? spawn("sleep", ["600"]).pid : undefined;
  const seat = process.env.OPENRIG_SESSION_NAME;
  appendFileSync(
    "seen.jsonl",
    `${JSON.stringify({ id, seat, line, pid: process.pid, parent: process.ppid, child })}\n`,
  );
  const attempt = readFileSync("seen.jsonl", "utf8").split(`{"id":"${id}"`).length - 1;
  for (const [index, text] of log.entries())
    console[index % 2 ? "error" : "log"](text.replace("$", process.env.API_KEY));
  while (gate && !existsSync(gate)) {
    say({ id, heartbeat: true });
    await sleep(50);
  }
  const step = plan[attempt - 1] ?? plan.at(-1);
  if (step === "die") process.exit(3);
  if (step === "hang") {
    process.on("SIGTERM", () => say({ id, output: "late" }));
    await sleep(600_000);
  }
  if (step === "error") say({ id, error: "no such page" });
  else if (step === "long") console.log(`{"id": "${id}", "output": 12345678901234567890}`);
  else if (step === "nan") console.log(`{"id": "${id}", "output": NaN}`);
  else if (step === "latin1") process.stdout.write(`{"id": "${id}", "output": "café"}\n`, "latin1");
  else if (step === "bom") console.log(`\uFEFF{"id": "${id}", "output": "café 日本"}`);
  else if (step === "deep") console.log(`{"id": "${id}", "output": ${"[".repeat(20_000)}${"]".repeat(20_000)}}`);
  else if (step === "huge") say({ id, output: "x".repeat(8 * 2 ** 20) });
  else say({ id, output: step === "misfit" ? 7 : output });
}
