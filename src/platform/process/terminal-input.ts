import { closeSync, constants, openSync, readlinkSync } from "node:fs";
import type { ConnectOpts, SocketConstructorOpts } from "node:net";
import { setImmediate as nextTurn } from "node:timers/promises";
import { ReadStream } from "node:tty";
import { systemCode } from "../../api/errors.js";
import { hasUnlistedForeground, type Process, procFile, procFolder } from "./processes.js";
import { runProcess } from "./run.js";

const STTY_TIMEOUT_MS = 10_000;
/** With no room to read into, a stream that has input fails with ENOBUFS and takes none of it. */
const NO_ROOM: SocketConstructorOpts & ConnectOpts = { onread: { buffer: Buffer.alloc(0), callback: () => true } };

/** Where Linux has a thread sleep that reads a terminal, or waits for descriptors that it does not show. */
const MAY_READ = /wait_woken|tty_read|select|sys_poll|poll_schedule|io_cqring/;
const EPOLL = /ep_poll|epoll/;
const SLEEP = /nanosleep/;
/** Stands for a foreground process that /proc does not list. */
const UNLISTED_PID = 0;

let kernelShowsWaits = false;

/** Whether the terminal at `tty` holds input that its program has yet to read. Undefined if it is closed. */
export async function hasUnreadInput(tty: string): Promise<boolean | undefined> {
  let fd: number | undefined;
  let stream: ReadStream | undefined;
  try {
    fd = openSync(tty, constants.O_RDONLY | constants.O_NOCTTY | constants.O_NONBLOCK);
    // The stream opens the terminal anew, and closes only its own descriptor.
    stream = new ReadStream(fd, NO_ROOM);
    let unread = false;
    stream.on("error", (error) => (unread = systemCode(error) === "ENOBUFS")).resume();
    // The event loop polls its descriptors between these two.
    await nextTurn();
    await nextTurn();
    return unread;
  } catch {
    return undefined;
  } finally {
    stream?.destroy();
    if (fd !== undefined) closeSync(fd);
  }
}

/** Runs `stty` on the terminal at `tty`, and gives what it printed. */
export async function stty(tty: string, ...words: string[]): Promise<string> {
  const flag = process.platform === "linux" ? "-F" : "-f";
  return (await runProcess(["stty", flag, tty, ...words], { timeoutMs: STTY_TIMEOUT_MS })).stdout;
}

/** `lines`: the program gets whole lines. `echo`: what is typed is shown. */
export async function terminalMode(tty: string): Promise<{ lines: boolean; echo: boolean }> {
  const settings = (await stty(tty, "-a")).split(/\s+/);
  return { lines: !settings.includes("-icanon"), echo: !settings.includes("-echo") };
}

/** What the descriptor is open on, such as `/dev/pts/3` or `pipe:[42]`. Empty where the system does not say. */
export function fileOf(pid: number, fd: number | string): string {
  try {
    return readlinkSync(`/proc/${pid}/fd/${fd}`);
  } catch {
    return "";
  }
}

/** Whether one of the process's epoll sets waits for a terminal to become readable. */
function pollsTerminal(pid: number): boolean {
  const sets = procFolder(pid, "fd").filter((fd) => fileOf(pid, fd).includes("eventpoll"));
  return sets.some((set) =>
    [...procFile(pid, `fdinfo/${set}`).matchAll(/^tfd:\s*(\d+) events:\s*(\w+)/gm)].some(
      ([, fd = "", events = ""]) => Number.parseInt(events, 16) & 1 && /^\/dev\/(pts|tty)/.test(fileOf(pid, fd)),
    ),
  );
}

/** Where each of the process's threads sleeps. `0` for one that runs, or that the scheduler has yet to put away. */
function waitsOf(pid: number): string[] {
  return procFolder(pid, "task").map((thread) => procFile(pid, `task/${thread}/wchan`));
}

/** Where another user's process sleeps is not shown, and some kernels show it for none. */
function hidesWaits(pid: number): boolean {
  // Most of Node's own threads are always asleep.
  kernelShowsWaits ||= waitsOf(process.pid).some((wait) => wait.length > 1);
  if (!kernelShowsWaits) return true;
  try {
    // The kernel guards this link as it guards `wchan`, and here it reports a refusal.
    readlinkSync(`/proc/${pid}/cwd`);
    return false;
  } catch (error) {
    return systemCode(error) === "EACCES";
  }
}

/**
 * Tells a program that waits for input from one that is busy with something else. Text typed ahead goes to whatever
 * reads next, which may be a question or a shell. Only Linux shows the difference; elsewhere every program waits.
 */
export class InputWait {
  /** The pids whose wait was hidden at the last look. */
  #hidden = new Set<number>();
  /** By pid: the context switches of those that slept on a timer at the last look, as they were first seen. */
  #sleepers = new Map<number, string>();

  isWaiting(processes: Process[]): boolean {
    if (process.platform !== "linux") return true;
    const [hidden, sleepers] = [this.#hidden, this.#sleepers];
    this.#hidden = new Set();
    this.#sleepers = new Map();
    // One look is not enough to tell a hidden wait from a process that has just woken or ended.
    const staysHidden = (pid: number): boolean => {
      this.#hidden.add(pid);
      return hidden.has(pid);
    };
    const inForeground = processes.filter(({ foreground }) => foreground);
    // A shell is between two commands, or runs one that cannot be seen.
    if (inForeground.length === 0) return hasUnlistedForeground(processes) && staysHidden(UNLISTED_PID);
    return inForeground.some(({ pid, state }) => {
      const waits = waitsOf(pid);
      if (waits.some((wait) => MAY_READ.test(wait))) return true;
      if (waits.some((wait) => EPOLL.test(wait)) && pollsTerminal(pid)) return true;
      if (waits.every((wait) => wait.length <= 1)) return state === "S" && hidesWaits(pid) && staysHidden(pid);
      if (!waits.some((wait) => SLEEP.test(wait))) return false;
      // A program that wakes and sleeps again may be polling for input, and would never be seen to wait for it. It is
      // compared with how it first stood, so that it goes on counting as one that waits.
      const switches = /^voluntary_ctxt_switches.*/m.exec(procFile(pid, "status"))?.[0] ?? "";
      // The count also changes as a program ends.
      if (!waitsOf(pid).some((wait) => SLEEP.test(wait))) return false;
      const first = sleepers.get(pid) ?? switches;
      this.#sleepers.set(pid, first);
      return first !== switches;
    });
  }
}
