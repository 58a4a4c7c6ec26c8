import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { queue } from "../src/api/verbs/queue.js";
import { Repo, seatIn } from "../test/branches/support.js";
import { BODY, elapsedMs, percentile, type Section, withHosts } from "./measure.js";

const FILES = 20_000;
const RUNS = 21;
const SEAT = "dev-one@app";

export function fill(repo: Repo): void {
  const file = (n: number): string => `M 644 inline src/${n % 200}/${n}.js\ndata <<END\n${n} ${BODY}\nEND\n`;
  const head = "commit refs/heads/main\ncommitter A <a@b> 2000000000 +0000\ndata 0\nfrom main^0\n";
  repo.feed(head + Array.from({ length: FILES }, (_, n) => file(n)).join(""), "fast-import");
  repo.git("reset", "--hard");
}

export const section: Section = (database) =>
  withHosts(2, database, async function* ([a, b]) {
    const ours = Repo.create(join(a.folder, "app"));
    fill(ours);
    const [theirs, plain] = ["app", "plain"].map((name) => ours.clone(join(b.folder, name), "--no-checkout"));
    await seatIn(b, "app", theirs, [{ id: "one", runtime: "terminal" }]);
    ours.git("checkout", "-b", "work");
    const owner = b.client({ seat: SEAT });
    const create = ["queue", "create", "--destination", `${SEAT}@${b.id}`, "--body", BODY];
    const untilTaken = async (flags: string[]): Promise<number> => {
      const taken = queue.next.perform(owner, { waitSeconds: 60 });
      return elapsedMs(() => Promise.all([a.json([...create, ...flags], { cwd: ours.path }), taken]));
    };
    const git = (repo: Repo, ...args: string[]) => elapsedMs(() => execFileSync("git", args, { cwd: repo.path }));

    const times: Record<"branch" | "bare" | "fetch" | "status", number[]> = {
      branch: [],
      bare: [],
      fetch: [],
      status: [],
    };
    for (let run = 0; run < RUNS; run++) {
      ours.commit({ "src/0/0.js": String(run) });
      times.branch.push(await untilTaken(["--branch"]));
      times.bare.push(await untilTaken([]));
      times.fetch.push(await git(plain, "fetch", "--quiet", ours.path, `work:refs/fetched/${run}`));
      times.status.push(await git(ours, "status", "--porcelain", "--untracked-files=no"));
    }
    const median = (name: keyof typeof times): number => percentile(times[name], 0.5);
    const versus = { name: "git fetch from a local path", value: median("fetch") };
    const value = median("branch") - median("bare");
    yield { name: "one commit with --branch, from the command until it is taken", value: median("branch"), unit: "ms" };
    yield {
      name: "the same, less the command with no --branch",
      value,
      unit: "ms",
      versus,
      target: { atMost: 2 * versus.value },
    };
    yield { name: "of that, git status, which finds uncommitted changes", value: median("status"), unit: "ms" };
  });
