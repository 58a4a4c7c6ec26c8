import { randomUUID } from "node:crypto";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { SEAT_NAME_VARIABLE } from "../../../../api/environment.js";
import { homeFrom } from "../../../../api/home.js";
import { presentable } from "./presentable.js";
import { type Asked, type Decision, GIVE_BACK, promptFolder, type Question, SOCKET_NAME, TAKEN } from "./protocol.js";

const RECONNECT_MS = 200;
/** A hidden prompt can be answered only through the node, so it does not wait out a long absence of that. */
const HIDDEN_RECONNECTS = 30_000 / RECONNECT_MS;

/**
 * Asks an operator, from a program in a seat, through any restarts of the node. It gives nothing if the prompt is left
 * to the pane: abort `withdrawn` as soon as it has been answered there.
 */
export function ask(question: Question, withdrawn: AbortSignal): Promise<Decision | undefined> {
  const folder = promptFolder(homeFrom(process.env), process.env[SEAT_NAME_VARIABLE] ?? "");
  if (withdrawn.aborted || !existsSync(folder)) return Promise.resolve(undefined);
  const asked: Asked = { id: randomUUID(), ...presentable(question, process.env) };
  const marker = join(folder, asked.id);
  writeFileSync(marker, "");

  return new Promise((resolve) => {
    let socket: Socket;
    let retry: NodeJS.Timeout | undefined;
    let failures = 0;
    let open = true;

    function finish(decision?: Decision): void {
      if (!open) return;
      open = false;
      clearTimeout(retry);
      withdrawn.removeEventListener("abort", withdraw);
      rmSync(marker, { force: true });
      socket.end(decision ? `${TAKEN}\n` : "");
      resolve(decision?.choice === GIVE_BACK ? undefined : decision);
    }
    const withdraw = (): void => finish();

    function dial(): void {
      socket = connect(join(folder, SOCKET_NAME), () => (failures = 0));
      socket.write(`${JSON.stringify(asked)}\n`);
      socket.on("error", () => {});
      createInterface(socket)
        .on("error", () => {})
        .once("line", (line) => finish(JSON.parse(line)));
      socket.on("close", () => {
        if (question.hidden && ++failures > HIDDEN_RECONNECTS) finish();
        if (open) retry = setTimeout(dial, RECONNECT_MS);
      });
    }

    dial();
    withdrawn.addEventListener("abort", withdraw);
  });
}
