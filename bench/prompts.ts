import * as verbs from "../src/api/verbs/index.js";
import { programPath } from "../src/base/programs.js";
import { send } from "../test/support/calls.js";
import { upStubs } from "../test/support/seats.js";
import { BODY, elapsedMs, percentile, runNode, type Section, withHosts } from "./measure.js";

const SEAT = "dev-main@asking";
const RUNS = 23;
const WARM_UPS = 2;

/** A stub asks as it reads a message, through the same plumbing as an agent, and has no time of its own. */
export const section: Section = (database) =>
  withHosts(2, database, async function* ([laptop, server]) {
    await server.json(["host", "allow", laptop.id, "manage"]);
    await upStubs(server, "asking", [{ id: "main", runtime: "stub", env: { RIGMESH_STUB_SCRIPT: "ask npm test" } }]);
    const [far, near] = [laptop.client(), server.client()];
    const asked: number[] = [];
    const answered: number[] = [];
    for (let run = 0; run < RUNS; run++) {
      let id: string | undefined;
      asked.push(
        await elapsedMs(async () => {
          await send(near, SEAT, BODY, { waitMs: 0 });
          while (!id) id = (await verbs.inbox.perform(far, {})).entries.find(({ code }) => code === "seat.asking")?.id;
        }),
      );
      // The command ends once the program has taken the answer, which closes its dialog.
      answered.push(await elapsedMs(() => runNode(laptop, [programPath("rig"), "answer", `${id}`, "allow"])));
    }
    const rows = {
      "a message until its prompt is in another host's inbox": asked,
      "rig answer from there until the dialog closes": answered,
    };
    for (const [name, times] of Object.entries(rows)) {
      yield { name, value: percentile(times.slice(WARM_UPS), 0.5), unit: "ms", target: { atMost: 150 } };
    }
  });
