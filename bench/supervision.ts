import { rigFile } from "../test/seats/support.js";
import { createItem } from "../test/support/calls.js";
import { type Section, withHosts } from "./measure.js";
import { idlePercent } from "./processes.js";

const SEATS = 50;

export const section: Section = (database) =>
  withHosts(1, database, async function* ([host]) {
    const members = Array.from({ length: SEATS }, (_, index) => ({ id: `s${index}`, runtime: "stub" }));
    await host.json(["up", host.write("watched.yaml", rigFile("watched", members, { supervise: {} }))]);
    const client = host.client();
    for (const { id } of members) await createItem(client, { destination: `dev-${id}@watched`, body: "Wait." });
    const pids = [host.pid, Number(host.tmux("display-message", "-p", "#{pid}"))];
    yield {
      name: `idle with ${SEATS} supervised seats, each with an item: node and tmux`,
      value: await idlePercent(pids),
      unit: "%",
      target: { atMost: 0.2 },
    };
  });
