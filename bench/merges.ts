import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { merge } from "../src/api/verbs/merges.js";
import { Repo } from "../test/branches/support.js";
import { rigFile } from "../test/seats/support.js";
import { fill } from "./branches.js";
import { elapsedMs, percentile, type Section, withHosts } from "./measure.js";

const RUNS = 21;

export const section: Section = (database) =>
  withHosts(1, database, async function* ([host]) {
    const queued = Repo.create(join(host.folder, "app"));
    fill(queued);
    const plain = queued.clone(join(host.folder, "plain"));
    const members = [{ id: "one", runtime: "terminal", cwd: queued.path, worktree: true }];
    await host.json(["up", host.write("rig.yaml", rigFile("app", members, { merge: { into: "main" } }))]);
    const work = new Repo(join(host.home, "worktrees", "dev-one@app"));
    const client = host.client();
    const identity = ["-c", "user.name=A", "-c", "user.email=a@b"];

    const times: Record<"git" | "queue" | "whole", number[]> = { git: [], queue: [], whole: [] };
    for (let run = 0; run < RUNS; run++) {
      work.commit({ "src/0/0.js": String(run) });
      plain.git("fetch", "--quiet", work.path, "HEAD");
      const args = [...identity, "merge", "--quiet", "--no-ff", "--no-edit", "FETCH_HEAD"];
      times.git.push(await elapsedMs(() => execFileSync("git", args, { cwd: plain.path })));
      const submitAndFollow = async (): Promise<void> => {
        const { landedCommit, createdAt, updatedAt } = await merge.perform(client, { what: "dev-one@app" });
        if (!landedCommit) throw new Error("the change did not land");
        times.queue.push(Date.parse(updatedAt) - Date.parse(createdAt));
      };
      times.whole.push(await elapsedMs(submitAndFollow));
    }
    const versus = { name: "git merge", value: percentile(times.git, 0.5) };
    const timed = { unit: "ms", versus, target: { atMost: 3 * versus.value } };
    yield { name: "a merge with no check, from queued to landed", value: percentile(times.queue, 0.5), ...timed };
    yield {
      name: "the same from the call, which first reads the seat's files",
      value: percentile(times.whole, 0.5),
      ...timed,
    };
  });
