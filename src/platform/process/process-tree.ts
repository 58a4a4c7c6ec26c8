import { existsSync, readFileSync } from "node:fs";
import {
  allProcesses,
  fromProc,
  type Process,
  pidsInProc,
  procFile,
  procFolder,
  withDescendants,
} from "./processes.js";

/** Fewer forks than this cannot take the pids once round. */
const NO_WRAP_FORKS = 10_000;
/** A process has its pid a moment before it can be seen, so the newest few are looked for again. */
const UNSEEN_PIDS = 16;

let listsChildren: boolean | undefined;

function treeIn(table: Process[], root: number): Process[] {
  return withDescendants(table, ({ pid }) => pid === root);
}

function treeByChildren(root: number): Process[] {
  const tree = fromProc(root);
  for (const { pid } of tree) {
    const children = procFolder(pid, "task").flatMap(
      (thread) => procFile(pid, `task/${thread}/children`).match(/\d+/g) ?? [],
    );
    tree.push(...children.map(Number).flatMap(fromProc));
  }
  return tree;
}

/** A process and its descendants, read again and again at a cost that does not grow with the rest of the machine. */
export class ProcessTree {
  #last?: { pids: Set<number>; forks: number; newestPid: number };

  async read(root: number): Promise<Process[]> {
    if (process.platform !== "linux") return treeIn(await allProcesses({ environments: false }), root);
    listsChildren ??= existsSync(`/proc/self/task/${process.pid}/children`);
    return listsChildren ? treeByChildren(root) : this.#byNewPids(root);
  }

  /** For a kernel that lists no children. No process joins a tree after its birth, and pids rise until they wrap. */
  #byNewPids(root: number): Process[] {
    const forks = Number(/^processes (\d+)/m.exec(readFileSync("/proc/stat", "utf8"))?.[1]);
    const newestPid = Number(readFileSync("/proc/loadavg", "utf8").split(" ")[4]);
    const last = this.#last;
    const comparable = last && newestPid >= last.newestPid && forks > 0 && forks - last.forks < NO_WRAP_FORKS;
    const mayBelong = (pid: number): boolean =>
      !comparable || last.pids.has(pid) || (pid > last.newestPid - UNSEEN_PIDS && pid <= newestPid);
    const tree = treeIn(pidsInProc().filter(mayBelong).flatMap(fromProc), root);
    this.#last = { pids: new Set(tree.map(({ pid }) => pid)), forks, newestPid };
    return tree;
  }
}
