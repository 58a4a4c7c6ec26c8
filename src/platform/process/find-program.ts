import { accessSync, constants, statSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import type { Environment } from "../../api/environment.js";
import { RigError } from "../../api/errors.js";

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export function locateProgram(program: string, cwd: string, searchPath: string): string | undefined {
  const folders = program.includes("/") ? [""] : searchPath.split(delimiter);
  return folders.map((folder) => resolve(cwd, folder, program)).find(isExecutable);
}

/** Where the seat would find `program`, from its folder and with its PATH. */
export function findProgram(
  program: string,
  { seat, env }: { seat: { name: string; cwd: string }; env: Environment },
): string {
  const found = locateProgram(program, seat.cwd, env.PATH ?? "");
  if (found) return found;
  throw new RigError(
    "program_not_found",
    `${seat.name} runs "${program}", which is ${program.includes("/") ? "not an executable file" : "not on your PATH"}.`,
    "Install it, or correct the seat's command. Each argument is its own item: [python3, -i].",
  );
}
