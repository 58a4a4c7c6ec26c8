import { systemCode } from "../../api/errors.js";
import { homeFrom } from "../../api/home.js";
import { followSshAgent } from "../../platform/process/ssh-agent.js";
import { run } from "./program.js";

function exitUnwritten(error: Error): never {
  // A reader such as `head` may leave before we have finished.
  if (systemCode(error) === "EPIPE") process.exit(0);
  process.stderr.write(
    `The output could not be written (${systemCode(error)}).\nCheck where it goes, and that there is room.\n`,
  );
  process.exit(1);
}

process.stdout.on("error", exitUnwritten);
// Any command shows the seats which login is the newest.
followSshAgent(homeFrom(process.env), process.env);

// Exits as soon as the output is written: closing the connection politely takes longer than the call did.
void run(process.argv.slice(2)).then(() =>
  process.stdout.write("", (error) => (error ? exitUnwritten(process.stdout.errored ?? error) : process.exit())),
);
