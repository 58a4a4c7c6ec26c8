import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, join, resolve, sep } from "node:path";
import { RigError } from "../../api/errors.js";
import { formatBytes, LIMITS } from "../../api/limits.js";
import { stringifyJson } from "../../base/json.js";
import { holdsSecrets } from "../../base/secret-files.js";
import { sha256 } from "../../base/secrets.js";
import type { RigSource } from "../seats/source.js";
import type { JobPlan } from "../seats/spec/jobs.js";
import type { RigPlan, SeatPlan } from "../seats/spec/plan.js";
import { describeRepositories, type Repositories } from "./repositories.js";

/** A rig as it travels. Its paths are those of the host that read the file, and its templates are not filled in. */
export interface Pack extends Repositories {
  plan: RigPlan;
  cwd: string | null;
  /** What the plan names for seats to read. */
  files: PackedFile[];
  /** Those that are run or read from their own folder: the rig file, workflows, and scripts outside any repository. */
  inPlace: PackedFile[];
  /** The names of the files of secrets that lie beside the rig file, and stay there. */
  valueFiles: string[];
}

export interface PackedFile {
  path: string;
  executable: boolean;
  base64: string;
}

export interface SealedPack {
  pack: Pack;
  bytes: Buffer;
  sha256: string;
  warnings: string[];
}

export const VALUE_FILES = [".env", "secrets.yaml", "secrets.yml"];

/** The plan with other paths for the files that it names: `read` for those that are only read, `run` for workflows. */
export function mapFiles(plan: RigPlan, read: (path: string) => string, run: (path: string) => string): RigPlan {
  const each = <T extends { path: string }>(all: T[]): T[] => all.map((one) => ({ ...one, path: read(one.path) }));
  const seat = (one: SeatPlan): SeatPlan => ({
    ...one,
    guidance: each(one.guidance),
    skills: each(one.skills),
    subagents: each(one.subagents),
    plugins: each(one.plugins),
    runtimeResources: each(one.runtimeResources),
    startup: one.startup.map((step) => ("path" in step ? { ...step, path: read(step.path) } : step)),
  });
  const job = <T extends JobPlan>(one: T): T => {
    const { work } = one;
    if ("run" in work) return { ...one, work: { ...work, run: run(work.run) } };
    return "bodyFile" in work ? { ...one, work: { ...work, bodyFile: read(work.bodyFile) } } : one;
  };
  const { jobs } = plan;
  return {
    ...plan,
    file: run(plan.file),
    seats: plan.seats.map(seat),
    jobs: jobs && { ...jobs, schedules: jobs.schedules.map(job), triggers: jobs.triggers.map(job) },
  };
}

export async function sealPack({ plan, cwd }: RigSource, host: string): Promise<SealedPack> {
  const [read, run] = [new Set<string>(), new Set<string>()];
  const noting = (paths: Set<string>) => (path: string) => {
    paths.add(path);
    return path;
  };
  mapFiles(plan, noting(read), noting(run));
  const warnings: string[] = [];
  const repositories = await describeRepositories(plan, [...run].map(dirname), host);
  for (const script of scriptsOf(plan)) if (!repositories.folders[script.folder]) run.add(script.path);
  const reader = new FileReader(warnings);
  const files = [...read].flatMap((path) => reader.named(path));
  const inPlace = [...run].flatMap((path) => reader.named(path));
  const valueFiles = VALUE_FILES.filter((name) => existsSync(join(dirname(plan.file), name)));
  const pack: Pack = { ...repositories, plan, cwd, files, inPlace, valueFiles };
  const bytes = Buffer.from(stringifyJson(pack));
  return { pack, bytes, sha256: sha256(bytes), warnings };
}

/** The files inside a program's folder that its command line names. */
function scriptsOf({ file, seats, mcpServers }: RigPlan): Array<{ folder: string; path: string }> {
  const commands = [
    ...seats.flatMap(({ cwd, ownFolder, command }) => (command && !ownFolder ? { folder: cwd, words: command } : [])),
    ...Object.values(mcpServers).flatMap((server) =>
      "command" in server ? { folder: dirname(file), words: [server.command, ...server.args] } : [],
    ),
  ];
  return commands.flatMap(({ folder, words }) =>
    words.flatMap((word) => {
      const path = resolve(folder, word);
      const isScript =
        !word.startsWith("/") && path.startsWith(folder + sep) && existsSync(path) && statSync(path).isFile();
      return isScript && !holdsSecrets(path) && !holdsSecrets(realpathSync(path)) ? { folder, path } : [];
    }),
  );
}

class FileReader {
  #bytes = 0;
  #count = 0;

  constructor(private readonly warnings: string[]) {}

  /** A file, or all that is in a folder. One that has gone belongs to a seat that the file no longer has. */
  named(path: string): PackedFile[] {
    if (!existsSync(path)) return [];
    const real = realpathSync(path);
    if (statSync(real).isDirectory()) return this.#folder(path, real, [real]);
    if (!holdsSecrets(path) && !holdsSecrets(real)) return [this.#file(path)];
    const hint = "Take it out of the rig file. Each host reads its own, beside its copy of the rig.";
    throw new RigError("invalid_file", `${path} holds secrets, so it never travels to another host.`, hint);
  }

  /** A link is followed only inside `root`, since nobody named what lies outside. `above` stops one that loops. */
  #folder(folder: string, root: string, above: string[]): PackedFile[] {
    return readdirSync(folder)
      .sort()
      .flatMap((name) => {
        const path = join(folder, name);
        if (name === ".git" || !existsSync(path)) return [];
        const real = realpathSync(path);
        if (holdsSecrets(path) || holdsSecrets(real)) return this.#skip(path, "it holds secrets");
        if (above.includes(real)) return [];
        if (!real.startsWith(root + sep)) return this.#skip(path, "it is a link that leaves its folder");
        const stats = statSync(real);
        this.#spend(path, 0);
        if (stats.isDirectory()) return this.#folder(path, root, [...above, real]);
        return stats.isFile() ? this.#file(path) : [];
      });
  }

  #skip(path: string, why: string): [] {
    this.warnings.push(`${path} stays on this host: ${why}.`);
    return [];
  }

  #file(path: string): PackedFile {
    const { size, mode } = statSync(path);
    this.#spend(path, size);
    return { path, executable: (mode & 0o100) !== 0, base64: readFileSync(path, "base64") };
  }

  #spend(path: string, bytes: number): void {
    this.#bytes += bytes;
    if (bytes === 0) this.#count++;
    if (this.#bytes <= LIMITS.rigFileBytes && this.#count <= LIMITS.rigFiles) return;
    throw new RigError(
      "limit_exceeded",
      `With ${path}, the rig's files are over the limit of ${formatBytes(LIMITS.rigFileBytes)} or ${LIMITS.rigFiles.toLocaleString("en-US")} files.`,
      "Keep large files in the repository, which travels as a clone.",
    );
  }
}
