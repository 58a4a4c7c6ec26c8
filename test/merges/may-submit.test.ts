import { expect, test } from "vitest";
import { Layout } from "../../src/features/layouts/layout.js";
import { maySubmit } from "../../src/features/merges/peer-sync.js";

const SEAT = "dev-impl@shop";
const moved = new Layout({
  name: "shop",
  roster: { origin: "laptop", home: "home", seats: [{ name: SEAT, host: "far" }] },
  moves: [{ name: SEAT, host: "laptop", epoch: 1 }],
  guests: [],
});

test.each([
  ["the seat, from where it is", `${SEAT}@laptop`, "laptop", true],
  ["the seat, from the host that it has left since", `${SEAT}@far`, "far", true],
  ["the home's operator, by way of that host", "human@host@home", "far", true],
  ["that host's own operator", "human@host@far", "far", false],
  ["a seat of another rig there", "dev-impl@other@far", "far", false],
  ["a namesake on a host outside the rig", `${SEAT}@outside`, "outside", false],
  ["such a host, in the seat's name", `${SEAT}@laptop`, "outside", false],
])("a submission without manage by %s", (_who, submitter, id, allowed) => {
  expect(maySubmit(moved, { author: `${SEAT}@${id}`, submitter }, { id, manage: false })).toBe(allowed);
});
