import { randomBytes } from "node:crypto";
import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf, RigError, systemCode } from "../../../api/errors.js";
import { packagePath } from "../../../base/programs.js";

const IGNORED = ["secrets.yaml", "workspaces/"];

interface Starter {
  name: string;
  content: string;
  mode: number;
  /** A file that does the same job, and that this one would hide. */
  rivals?: string[];
}

function starterFiles(): Starter[] {
  const copy = (name: string, mode: number, rivals?: string[]): Starter => ({
    ...{ name, mode, rivals },
    content: readFileSync(packagePath("starters", "pipeline", name), "utf8"),
  });
  const secrets = `# Read by "{{ secrets.NAME }}". Keep this file out of git.\nSIGNING_KEY: ${randomBytes(16).toString("hex")}\n`;
  return [
    copy("agents.yaml", 0o666, ["agents.yml"]),
    { name: "secrets.yaml", content: secrets, mode: 0o600, rivals: ["secrets.yml"] },
    copy(".openrig.yaml", 0o666, [".openrig.yml", "openmontage.yaml", "openmontage.yml"]),
    ...readdirSync(packagePath("starters", "pipeline", "scripts")).map((name) => copy(`scripts/${name}`, 0o666)),
  ];
}

/** Whether it was written. It is not if anything is at its path. */
function create(folder: string, { name, content, mode, rivals = [] }: Starter): boolean {
  if (rivals.some((rival) => existsSync(join(folder, rival)))) return false;
  try {
    writeFileSync(join(folder, name), content, { flag: "wx", mode });
    return true;
  } catch (error) {
    if (systemCode(error) === "EEXIST") return false;
    throw error;
  }
}

/** Adds the lines that .gitignore lacks. */
function ignore(folder: string): string[] {
  const path = join(folder, ".gitignore");
  const before = existsSync(path) ? readFileSync(path, "utf8") : "";
  const lines = before.split("\n").map((line) => line.trim());
  const missing = IGNORED.filter((line) => !lines.includes(line));
  if (missing.length > 0) appendFileSync(path, `${/[^\n]$/.test(before) ? "\n" : ""}${missing.join("\n")}\n`);
  return missing;
}

/** Writes a working pipeline into `folder`, and overwrites nothing. */
export function initPipeline(folder: string): { created: string[]; kept: string[]; ignored: string[] } {
  const files = starterFiles();
  try {
    mkdirSync(join(folder, "scripts"), { recursive: true });
    const ignored = ignore(folder);
    const created = files.filter((file) => create(folder, file)).map(({ name }) => name);
    return { created, kept: files.flatMap(({ name }) => (created.includes(name) ? [] : name)), ignored };
  } catch (error) {
    const message = `${folder} cannot be written (${messageOf(error)}).`;
    throw new RigError("folder_not_writable", message, "Run `rig init` in a folder of your own.");
  }
}
