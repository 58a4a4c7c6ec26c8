import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { packagePath } from "../../src/base/programs.js";
import { gives, Pipeline, sh } from "../pipeline/support.js";
import { Host } from "../support/host.js";
import { freePort } from "../support/ports.js";
import { docker } from "./stack.js";

const [, image] = /^FROM (\S+)/m.exec(readFileSync(packagePath("deploy", "Dockerfile"), "utf8"));
const agent = (name, line, more) => ({ name, type: "docker", image, command: ["sh", "-c", line], ...more });

let host;
beforeAll(async () => {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith("DOCKER_")));
  host = await Host.start({ database: "fresh", env });
});
afterAll(() => host.destroy());

const running = async (pipeline) =>
  (await docker("ps", "-aq", "--filter", `volume=${pipeline.folder}/workspaces`)).split("\n").filter(Boolean);

test("a docker agent gets its input, volumes, ports and secrets, and its container ends with the step", async () => {
  const port = await freePort();
  const serve = "require('http').createServer((q, r) => r.end('from inside', () => process.exit())).listen(80)";
  const pipeline = new Pipeline(
    host,
    [
      sh("first", gives({ n: 1 })),
      agent("inside", 'echo "$A $HOME $(cat /data/note)"; echo "$A" > /data/got; cp "$INPUT_FILE" "$OUTPUT_FILE"', {
        depends_on: ["first"],
        volumes: ["./data:/data"],
        env: { A: "{{ secrets.A }}", HOME: "/elsewhere" },
      }),
      { name: "serves", type: "docker", image, ports: [`127.0.0.1:${port}:80`], command: `node -e "${serve}"` },
      agent("fails", "echo broken; exit 4"),
    ],
    { files: { "data/note": "mounted", "secrets.yaml": "A: hush-in-the-file" } },
  );
  await pipeline.call("up");
  await expect.poll(async () => (await fetch(`http://127.0.0.1:${port}`)).text()).toBe("from inside");
  const { steps } = await pipeline.end();
  expect(steps).toMatchObject({
    inside: { output: { n: 1 } },
    serves: { status: "succeeded" },
    fails: { error: expect.stringMatching(/exited with status 4: .*broken/s) },
  });
  expect(pipeline.read("workspaces/inside.log")).toContain("*** /elsewhere mounted\n");
  expect(pipeline.read("data/got")).toBe("hush-in-the-file\n");
  expect(await running(pipeline)).toEqual([]);
});

test("a container outlives the node and is found again; a timeout and `rig down` end one", async () => {
  const wait = (name) => `cd /workspace; echo x >> ${name}; until [ -e ${name}.go ]; do sleep 0.1; done; ${gives(1)}`;
  const pipeline = new Pipeline(host, [
    agent("found", wait("found")),
    agent("stopped", wait("stopped")),
    agent("slow", wait("slow"), { depends_on: ["found"], timeout_sec: 5 }),
  ]);
  await pipeline.call("up");
  await Promise.all(["found", "stopped"].map((name) => pipeline.wrote(`workspaces/${name}`)));
  await host.kill();
  await host.start();
  expect(await running(pipeline)).toHaveLength(2);
  pipeline.write("workspaces/found.go");
  await expect.poll(async () => (await pipeline.agent("slow")).error).toBe("The step timed out.");
  expect(pipeline.read("workspaces/found")).toBe("x\n");
  expect(await running(pipeline)).toHaveLength(1);
  await pipeline.json(["down"]);
  expect(await running(pipeline)).toEqual([]);
});
