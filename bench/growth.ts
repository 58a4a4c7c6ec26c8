import { createItem, listItems, nextItems, send } from "../test/support/calls.js";
import { BODY, type Row, type Section } from "./measure.js";
import { OTHER_SEAT, SEAT, type Sites, type Trial, turnAbout, withSizes } from "./sizes.js";

const MOST_GROWTH = 1.5;
const RUNS = 100;
const DIGEST_RUNS = 15;

const TRIALS: Record<string, Trial> = {
  list:
    ({ client }) =>
    () =>
      listItems(client),
  "list, from a seat of the biggest rig":
    ({ inCrowd }) =>
    () =>
      listItems(inCrowd),
  create:
    ({ client }) =>
    () =>
      createItem(client, { destination: SEAT, body: BODY }),
  next:
    ({ client }) =>
    async () => {
      if ((await nextItems(client)).length === 0) throw new Error("there was no item to take");
    },
  "send, until delivered":
    ({ client }) =>
    async () => {
      const { status } = await send(client, OTHER_SEAT, BODY, { verify: true });
      if (status !== "delivered") throw new Error(`a message was ${status}`);
    },
};

export async function* growth(sites: Sites): AsyncGenerator<Row> {
  for (const [name, trial] of Object.entries(TRIALS)) {
    const row = await turnAbout(sites, `${name}, on a large host`, RUNS, trial);
    yield { ...row, target: { atMost: MOST_GROWTH * row.versus.value } };
  }
  const row = await turnAbout(
    sites,
    "rig digest, on a large host",
    DIGEST_RUNS,
    ({ host }) =>
      () =>
        host.json(["digest"]),
  );
  yield { ...row, target: { atMost: 2 * row.versus.value } };
}

export const section: Section = (database) => withSizes(database, growth);
