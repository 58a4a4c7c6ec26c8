import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { rigFile } from "../seats/support.js";
import { Host } from "../support/host.js";
import { onPage, shows, watchedPage } from "../ui/locators.js";
import { launchBrowser, startUi } from "../ui/support.js";
import { CLIS } from "./clis.js";
import { count, MockModel } from "./mock-model.js";
import { Team } from "./team.js";

const SEAT = "dev-main@shop";
let model: MockModel;
let team: Team;
let laptop: Host;
let browser;
let ui;

beforeAll(async () => {
  model = await MockModel.start();
  [team, laptop, browser] = await Promise.all([Team.start("claude-code", model), Host.start(), launchBrowser()]);
  await laptop.link(team.host);
  const file = team.host.write(
    "rig.yaml",
    rigFile("shop", [{ id: "main", runtime: "claude-code", cwd: team.project }]),
  );
  [ui] = await Promise.all([startUi(laptop), team.up(file), team.host.json(["host", "allow", laptop.id, "manage"])]);
});
afterAll(async () => {
  model.close();
  await Promise.all([browser?.close(), ui?.stop()]);
  await Promise.all([team.destroy(), laptop.destroy()]);
});

test("Claude Code's prompts are answered from another host's page, at a phone's width, which shows its conversation", async () => {
  const { page, faults } = await watchedPage(browser, ui, { viewport: { width: 390, height: 844 } });
  const { region, button, field, need, open } = onPage(() => ({ page, ui }));
  const { risky } = CLIS["claude-code"];
  let last: object;
  model.when(
    "page-job",
    () => risky("touch allowed"),
    () => risky("touch refused"),
    (request) => {
      last = request;
      return { text: "I left the second file alone." };
    },
  );
  await open("seat", { host: team.host.id, seat: SEAT });
  await field("Message").fill("page-job");
  await button("Send").click();
  await shows(need("touch allowed"), `Folder: ${team.project}`);
  await button("Allow", need("touch allowed")).dblclick();
  await field("Reason", need("touch refused")).fill("reason-word");
  await button("Deny").click();

  await shows(region("Conversation"), "I left the second file alone.");
  await shows(region("Conversation"), "touch allowed");
  expect(await region("Conversation").innerText()).toMatch(/human@host.*\n+page-job\n/);
  await shows(page.getByRole("main"), "Context");
  expect(count(last, "reason-word")).toBe(1);
  expect(["allowed", "refused"].map((name) => existsSync(join(team.project, name)))).toEqual([true, false]);
  expect(faults).toEqual([]);
});
