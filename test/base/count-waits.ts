// count-waits.ts UID PID LOOKS: prints how many of that many looks, taken as that user, find PID's terminal waiting.
import { setTimeout as sleep } from "node:timers/promises";
import { ProcessTree } from "../../src/platform/process/process-tree.js";
import { InputWait } from "../../src/platform/process/terminal-input.js";

const [user, pid, looks] = process.argv.slice(2).map(Number);
// `hidepid` shows everything to group 0.
process.setgroups([]);
process.setegid(user);
process.seteuid(user);

const [tree, wait] = [new ProcessTree(), new InputWait()];
let waits = 0;
for (let look = 0; look < looks; look++) {
  if (wait.isWaiting(await tree.read(pid))) waits++;
  await sleep(1);
}
console.log(waits);
