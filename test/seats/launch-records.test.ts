import { appendFileSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { pino } from "pino";
import { beforeEach, expect, test } from "vitest";
import { LaunchRecords } from "../../src/features/seats/launch-records.js";
import { scratch } from "../files/scratch.js";

const SEATS = ["a@rig", "b@rig"];
let home;
let file;
beforeEach(() => {
  home = scratch();
  file = join(home, "launches.jsonl");
});

const open = () => new LaunchRecords(home, pino({ level: "silent" }));
const known = (records) =>
  SEATS.map((seat) => [records.wasLaunched(seat), records.neverStarted(seat), records.ids(seat)]);

test("the next node knows what this one does, whatever lines were cut short", () => {
  const seat = fc.constantFrom(...SEATS);
  const change = fc.oneof(
    fc.tuple(fc.constant("addId"), seat, fc.constantFrom("1", "2")),
    fc.tuple(fc.constant("setNeverStarted"), seat, fc.boolean()),
    fc.tuple(fc.constantFrom("clearIds", "forget", "cut"), seat),
  );
  fc.assert(
    fc.property(fc.array(change), (changes) => {
      const records = open();
      for (const [name, ...args] of changes) {
        if (name === "cut") appendFileSync(file, `\n["${args[0]}",{"ids":["9\0\0`);
        else records[name](...args);
      }
      expect(known(open())).toEqual(known(records));
    }),
  );
});

test("the file stays small through any number of restarts", () => {
  const records = open();
  records.setNeverStarted(SEATS[1], true);
  for (let launch = 0; launch < 2100; launch++) {
    records.clearIds(SEATS[0]);
    records.addId(SEATS[0], String(launch));
  }
  expect(readFileSync(file, "utf8").split("\n").length).toBeLessThan(2010);
  expect(known(open())).toEqual([
    [true, false, ["2099"]],
    [true, true, []],
  ]);
});

test("a change that cannot be written fails nothing, and is written with the next", () => {
  const records = open();
  mkdirSync(file);
  records.addId(SEATS[0], "1");
  rmSync(file, { recursive: true });
  records.addId(SEATS[1], "2");
  expect(SEATS.map((seat) => open().ids(seat))).toEqual([["1"], ["2"]]);
});
