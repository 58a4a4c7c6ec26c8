import { rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parseJson, stringifyJson } from "../../src/base/json.js";
import { Pipeline, sh } from "../pipeline/support.js";
import { Host } from "../support/host.js";
import { databaseText, Project, shell, value } from "./support.js";

let host;
beforeAll(async () => {
  host = await Host.start();
});
afterAll(() => host.destroy());

async function restart({ loseKey = false } = {}) {
  await host.kill();
  if (loseKey) rmSync(join(host.home, "runs.key"));
  await host.start();
}

const WORD = "hush-word";
const gate = (depends_on = []) => shell("gate", "test -e open", { depends_on });
const after = { depends_on: ["gate"] };
const shellWith = (env) => host.client({ env });

test("data that holds a secret reaches later steps whole, after a restart too, and is stored only masked", async () => {
  const steps = [
    shell("name", 'printf %s "$DB_PASSWORD-monday.sql"'),
    value("data", { pin: "{{ state.pin }}", both: ["{{ state.text }}", "***"] }),
    shell("now", "printf %s {{ state.steps.name.output.stdout }} > now", { depends_on: ["name"] }),
    gate(["now", "data"]),
    shell(
      "later",
      "printf '%s ' {{ state.steps.name.output.stdout }} {{ state.steps.data.output.both }} > later",
      after,
    ),
    { name: "script", action: "external", config: { script: "keep.sh" }, ...after },
  ];
  const files = { ".env": `DB_PASSWORD=${WORD}\nPIN_KEY=918273645`, "keep.sh": "cat > state.json" };
  const project = new Project(host, { steps, outputs: { name: "{{ state.steps.name.output.stdout }}" } }, { files });
  const input = { text: `${WORD} [secret abcd]`, pin: 918273645 };
  expect((await project.run(input)).status).toBe("failed");
  await restart();
  project.write("open");
  const run = await project.resume();

  expect(project.read("now")).toBe(`${WORD}-monday.sql`);
  expect(project.read("later")).toBe(`${WORD}-monday.sql ${JSON.stringify([input.text, "***"])} `);
  const { state } = JSON.parse(project.read("state.json"));
  expect([state.inputs, state.steps.data.output.pin]).toEqual([input, input.pin]);
  expect(run.outputs).toEqual({ name: "***-monday.sql" });
  expect(JSON.stringify(run) + (await databaseText(host))).not.toMatch(/hush-word|918273645/);
});

test("a run keeps its own values through a failure and a restart, and takes new ones only by name", async () => {
  const show = shell(
    "show",
    'echo "$TARGET $API_KEY $FILED {{ secrets.SHOP }} $(printenv ADDED || echo none)" > seen',
    after,
  );
  const files = { ".env": "FILED=one", "secrets.yaml": "SHOP: first" };
  const project = new Project(host, { steps: [gate(), show] }, { env: { TARGET: "staging", API_KEY: "old" }, files });
  await project.run();
  await restart();
  for (const [path, text] of [["open"], [".env", "FILED=two"], ["secrets.yaml", "SHOP: second"]])
    project.write(path, text);
  const env = { TARGET: "production", API_KEY: "new", ADDED: "added" };

  const { code, stderr } = await host.rig(["resume", project.id], { env });
  expect([code, project.read("seen")]).toEqual([0, "staging old one first none\n"]);
  expect(/--update-env ([\w,]+)/.exec(stderr)[1].split(",").sort()).toEqual(["API_KEY", "FILED", "SHOP", "TARGET"]);
  await host.json(["resume", project.id, "--from", "show", "--update-env", "API_KEY,SHOP"], { env });
  expect(project.read("seen")).toBe("staging new one second none\n");
  await project.resume({ from: "show" }, shellWith({}));
  expect(project.read("seen")).toBe("staging new one second none\n");
  await expect(project.resume({ from: "show", updateEnv: ["TYPO"] })).rejects.toThrow("TYPO is not set");
  await project.resume({ from: "show", updateEnv: ["all"] }, shellWith(env));
  expect(project.read("seen")).toBe("production new two second added\n");
});

test("a pipeline passes secrets and long numbers on whole, and a restart of an agent keeps its variables", async () => {
  const made = `{"id":12345678901234567890,"file":"${WORD}.sql"}`;
  const agents = [
    sh("make", 'printf \'{"id":12345678901234567890,"file":"%s.sql"}\' "$DB_PASSWORD" > "$OUTPUT_FILE"'),
    sh("use", '{ cat "$INPUT_FILE"; echo " $TARGET"; } > seen', { depends_on: ["make"] }),
  ];
  const pipeline = new Pipeline(host, agents, { env: { DB_PASSWORD: WORD, TARGET: "staging" } });
  expect(stringifyJson((await pipeline.run("up")).steps.make.output)).toBe(made.replace(WORD, "***"));
  expect(pipeline.read("seen")).toBe(`${made} staging\n`);
  pipeline.env = { TARGET: "production" };
  pipeline.write("seen");
  await pipeline.run("restart", { agent: "use" });
  expect(pipeline.read("seen")).toBe(`${made} staging\n`);
  await host.json(["restart", "use", "--file", pipeline.file, "--update-env", "TARGET"], { env: pipeline.env });
  expect(pipeline.read("seen")).toBe(`${made} production\n`);
});

test("a number keeps its digits and type, and nesting is limited, at each of a run's doors", async () => {
  const data = '{"id":12345678901234567890,"text":"12345678901234567890","price":0.1234567890123456789}';
  const deep = "[".repeat(300) + "]".repeat(300);
  const ask = { on_failure: "fallback_to_human" };
  const steps = [
    shell("print", "printf %s {{ state.inputs.data }}"),
    { name: "parse", action: "json_parse", depends_on: ["print"] },
    { name: "script", action: "external", config: { script: "echo.sh" }, depends_on: ["parse"] },
    shell("answered", "false", ask),
    { name: "agent", action: "agent", config: { to: "human@host", input: "{{ state.inputs.data }}" } },
    { name: "deepScript", action: "external", config: { script: "deep.sh" }, on_failure: "skip" },
    value("deepText", deep, { on_failure: "skip" }),
  ];
  const names = ["parse", "answered", "agent"];
  const outputs = Object.fromEntries(names.map((name) => [name, `{{ state.steps.${name}.output }}`]));
  outputs.script = "{{ state.steps.script.output.state.steps.parse.output }}";
  const project = new Project(host, { steps, outputs }, { files: { "echo.sh": "cat", "deep.sh": `echo '${deep}'` } });
  await project.start({ input: { data: parseJson(data) } });
  await project.until({ script: "succeeded", answered: "waiting", deepScript: "skipped", deepText: "skipped" });
  const { steps: open } = await project.get();
  expect([open.deepScript.error_code, open.deepText.error_code]).toEqual(["limit_exceeded", "limit_exceeded"]);
  expect((await host.json(["queue", "show", open.agent.handle])).body).toBe(data);
  const answer = ["resume", project.id, "--step", "answered", "--detach", "--output"];
  expect((await host.refusal([...answer, deep])).error).toBe("limit_exceeded");
  await host.json([...answer, data]);
  await host.json(["queue", "done", open.agent.handle, "--result", data]);
  await expect.poll(async () => (await project.get()).status).toBe("succeeded");
  const run = await project.get();
  expect([run.inputs.data, ...Object.values(run.outputs)].map((each) => stringifyJson(each))).toEqual(
    Array(5).fill(data),
  );
});

test("without the home's key, a run names what it has lost and waits for it", async () => {
  const env = { STAGE: "staging", REGION_CODE: "north", DEPLOY_TOKEN: "made-up-token" };
  const input = { url: "http://me:made-up-password@db.test" };
  const run = async (command, options) => {
    const steps = [shell("made", "echo $DEPLOY_TOKEN"), gate(["made"]), shell("use", `${command} > seen`, after)];
    const project = new Project(host, { steps }, { files: { "deploy.sh": "echo $STAGE $REGION_CODE" }, ...options });
    await project.run(options?.input);
    project.write("open");
    return project;
  };
  const variable = await run("sh deploy.sh", { env });
  const sealed = await run("echo {{ state.url }}", { input });
  const output = await run("echo {{ state.steps.made.output.stdout }}", { env });
  await restart({ loseKey: true });

  const other = shellWith({ ...env, STAGE: "production" });
  expect(await variable.resume({}, other)).toMatchObject({
    status: "waiting",
    error: expect.stringContaining("of STAGE."),
  });
  await variable.resume();
  expect(variable.read("seen")).toBe("staging north\n");
  expect(await sealed.resume()).toMatchObject({ status: "waiting", hint: expect.stringContaining("--input") });
  await sealed.resume({ input });
  expect(sealed.read("seen")).toBe(`${input.url}\n`);
  expect(await output.resume()).toMatchObject({ status: "waiting", hint: expect.stringContaining("--from made") });
  await output.resume({ from: "made" });
  expect(output.read("seen")).toBe("made-up-token\n\n");
});
