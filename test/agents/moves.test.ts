import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { sha256 } from "../../src/base/secrets.js";
import { folderOf, move } from "../moves/support.js";
import { rigFile } from "../seats/support.js";
import { git, manage } from "../spanning/support.js";
import { usageBy } from "../usage/support.js";
import { CLIS } from "./clis.js";
import { count, MockModel } from "./mock-model.js";
import { Team } from "./team.js";

const SEAT = "dev-main@shop";
const SECRET = "sk-only-on-the-laptop-0123456789";

test.each(["claude-code", "codex", "pi"])(
  "%s remembers its conversation after moving there and back",
  async (runtime) => {
    const model = await MockModel.start();
    const [a, b] = await Promise.all([Team.start(runtime, model), Team.start(runtime, model)]);
    /** Codex drops a response that a new message overtakes, so the turn that the notice begins must end first. */
    async function toldOf(team, folder) {
      await expect.poll(() => model.latest(`your folder is now ${folder}.`)).toBeDefined();
      await team.reaches(SEAT, "idle");
    }
    onTestFinished(async () => {
      model.close();
      await a.destroy();
      await b.host.destroy();
    });
    a.host.write("project/rig.yaml", rigFile("shop", [{ id: "main", runtime }]));
    git(a.project, "add", ".");
    git(a.project, "commit", "-qm", "first");
    await a.host.json(["up", a.project], { env: { DEPLOY_TOKEN: SECRET } });
    CLIS[runtime].install(
      b.host,
      model.url,
      join(b.host.home, "rigs/shop/repos", `project-${sha256(`${a.host.id}:${a.project}`).slice(0, 8)}`),
    );
    // A seat that moves here gets the node's environment.
    await b.host.stop();
    await b.host.start();
    await manage(a.host, b.host);
    await a.tell(SEAT, "first-word", `first-word ${SECRET}`);

    expect(await move(a.client, SEAT, b.host)).toMatchObject([{ outcome: "resumed", detail: undefined }]);
    await toldOf(b, folderOf(b.host, SEAT));
    const there = await b.tell(SEAT, "second-word");
    expect(
      ["first-word", `your folder is now ${folderOf(b.host, SEAT)}.`, SECRET].map((text) => count(there, text)),
    ).toEqual([1, 1, 0]);

    expect(await move(a.client, SEAT, a.host)).toMatchObject([{ outcome: "resumed", detail: undefined }]);
    await toldOf(a, a.project);
    const back = await a.tell(SEAT, "third-word");
    expect(["first-word", "second-word", `your folder is now ${a.project}.`].map((text) => count(back, text))).toEqual([
      1, 1, 1,
    ]);

    // Each response counts on the host where it was made, and only there. Titles are requests with no tools.
    const counted = async ({ client, host }) => (await usageBy(client, "seat", { host: host.id }))[SEAT].inputTokens;
    const told = (requests) => requests.reduce((sum, { usage }) => sum + (usage?.input ?? 0), 0);
    const total = async () => (await counted(a)) + (await counted(b));
    await expect.poll(total).toBeGreaterThanOrEqual(told(model.all.filter(({ tools }) => tools.length > 0)));
    expect(await total()).toBeLessThanOrEqual(told(model.all));
  },
);
