import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { packagePath } from "../../../base/programs.js";
import { shellWords } from "../../../base/shell.js";
import { Git } from "../../../platform/git/git.js";
import type { Narrator } from "./narrator.js";
import type { ThrowawayHost } from "./throwaway-host.js";

const IMPL = "dev-impl@shop";

/** A team on both hosts lands a change while the laptop is away. It needs a git that has the merge queue's commands. */
export async function showNight(story: Narrator, laptop: ThrowawayHost, server: ThrowawayHost): Promise<void> {
  const git = new Git(laptop.folder, laptop.env);
  const rigFile = join(laptop.folder, "rig.yaml");
  cpSync(packagePath("fixtures", "demo", "rig.yaml"), rigFile);
  await git.run("init", "--quiet", "--initial-branch=main");
  await git.run("add", "rig.yaml");
  await git.run("commit", "--quiet", "-m", "Start the shop");

  story.heading("Evening: one command starts a team on both hosts, with a clone of the laptop's repository");
  story.box("rig.yaml", readFileSync(rigFile, "utf8").trimEnd());
  await story.run(laptop, ["up"]);
  const create = ["queue", "create", "--id", "csv-export", "--destination", IMPL, "--body", "Add CSV export"];
  story.prompt(laptop, `rig ${shellWords(create)}`);
  await laptop.rig(create);

  story.heading("An agent meets its usage limit. The node holds its item, and tells it to go on at the reset");
  await story.until(
    "the limit",
    async () => (await server.rig(["events", "--kind", "account."])).match(/limited/)?.[0],
  );
  await story.run(laptop, ["ps", "--nodes"]);

  story.heading("The laptop closes, and the team works on");
  await story.run(laptop, ["daemon", "stop"]);

  story.heading("The agent asks for permission. With a notifier, this is a button on your phone");
  await story.runUntil(server, ["inbox", "--host", server.id], /npm install/);
  await story.run(server, ["answer", IMPL, "allow"]);

  story.heading("It commits. The reviewer approves, the check passes on the merged result, and the change lands");
  await story.runUntil(server, ["merge", "ls"], /\blanded\b/);
  await story.until("the item to close", async () => {
    const { state } = await server.json<{ state: string }>(["queue", "show", "csv-export"]);
    return state === "done" || undefined;
  });

  story.heading("Morning: the laptop opens, and gets what was waiting for it");
  await laptop.rig(["daemon", "start"]);
  await story.until("the link", async () => {
    const peers = await laptop.json<Array<{ status: string }>>(["host", "ls"]);
    return peers.find(({ status }) => status === "up");
  });
  await story.runUntil(laptop, ["digest"], /csv-export is done/);
  await story.run(laptop, ["merge", "pull"]);
  story.prompt(laptop, "git log --oneline --graph");
  story.say(await git.run("log", "--oneline", "--graph"), "  ");
}
