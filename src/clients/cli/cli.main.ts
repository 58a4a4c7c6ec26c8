import { systemCode } from "../../api/errors.js";
import { homeFrom } from "../../api/home.js";
import { exitCleanlyAfterHangUp } from "../../base/closed-terminal.js";
import { followSshAgent } from "../../platform/process/ssh-agent.js";
import { run } from "./program.js";

const READER_LEFT = ["EPIPE", "ECONNRESET"];

// A reader such as `head` may leave early. The command then goes on unheard, and ends with its own exit code.
process.stderr.on("error", () => {});
process.stdout.on("error", exitIfUnwritten);

function exitIfUnwritten(error: Error | null | undefined): void {
  if (!error || READER_LEFT.includes(systemCode(error) ?? "")) return;
  process.stderr.write(
    `The output could not be written (${systemCode(error)}).\nCheck where it goes, and that there is room.\n`,
  );
  process.exit(1);
}

exitCleanlyAfterHangUp();

// Any command shows the seats which login is the newest.
followSshAgent(homeFrom(process.env), process.env);

// Exits as soon as the output is written: closing the connection politely takes longer than the call did.
void run(process.argv.slice(2)).then(() =>
  process.stdout.write("", (error) => {
    exitIfUnwritten(process.stdout.errored ?? error);
    process.exit();
  }),
);
