import { Agent, request } from "node:http";
import { githubHeaders } from "../test/triggers/support.js";
import { BODY, elapsedMs, perSecond, type Section, upMany, withHosts } from "./measure.js";
import { idlePercent } from "./processes.js";

const SECRET = "made-up-hook-secret";
const TO = "dev-s0@bench";

export const section: Section = (database) =>
  withHosts(1, database, async function* ([host]) {
    await upMany(host, "bench", 1);
    const schedules = Array.from({ length: 1000 }, (_, n) => {
      const cron = `${n % 60} ${n % 23} 29 2 *`;
      return { id: `s${n}`, cron, timezone: "Europe/Paris", to: TO, body: BODY };
    });
    const triggers = [
      { id: "item", secret: SECRET, when: "{{ event.action == 'opened' }}", to: TO, body: "{{ event.text }}" },
      { id: "run", secret: SECRET, run: "flow.yaml", input: { text: "{{ event.text }}" } },
    ];
    host.write(
      "jobs/flow.yaml",
      JSON.stringify({ steps: [{ name: "read", action: "json_parse", config: { input: "1" } }] }),
    );
    const file = host.write("jobs/rig.yaml", JSON.stringify({ name: "jobs", schedules, triggers }));
    yield { name: "rig up, 1,000 schedules", value: await elapsedMs(() => host.json(["up", file])), unit: "ms" };

    if (process.platform === "linux") {
      const value = await idlePercent([host.pid]);
      yield { name: "idle CPU with them", value, unit: "%", target: { atMost: 1 } };
    }

    const agent = new Agent({ keepAlive: true });
    let sent = 0;
    const post = (id: string, secret: string, expected: number): Promise<void> =>
      new Promise((resolve, reject) => {
        const body = JSON.stringify({ action: "opened", number: sent++, text: BODY });
        const options = { method: "POST", agent, headers: githubHeaders(secret, body) };
        const outgoing = request(`${host.url}/hooks/jobs/${id}`, options, (response) => {
          const { statusCode } = response.resume();
          if (statusCode === expected) response.on("end", resolve);
          else reject(new Error(`a webhook was answered with ${statusCode}`));
        });
        outgoing.on("error", reject).end(body);
      });
    const value = await perSecond(10_000, 32, () => post("item", SECRET, 202));
    yield { name: "webhooks that make an item, 32 senders", value, unit: "/s", target: { atLeast: 1000 } };
    yield {
      name: "webhooks that start a run",
      value: await perSecond(3000, 32, () => post("run", SECRET, 202)),
      unit: "/s",
    };
    yield {
      name: "bad signatures refused",
      value: await perSecond(10_000, 32, () => post("item", "wrong", 401)),
      unit: "/s",
    };
    agent.destroy();
  });
