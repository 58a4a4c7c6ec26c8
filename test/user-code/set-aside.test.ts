import { expect, test } from "vitest";
import { NotReady } from "../../src/base/not-ready.js";
import { GroupCommit } from "../../src/platform/store/group-commit.js";

test("a write that is not ready holds up its own lane, in order, and no other", async () => {
  const committed = [];
  let release;
  let ready = new Promise((resolve) => {
    release = resolve;
  });
  const commits = new GroupCommit(async (work) => {
    const staged = Object.assign([], { takesMoreWrites: true });
    await work(staged);
    committed.push(...staged);
  });
  const write = commits.operation(
    async (staged, names) => {
      if (ready && names.includes("a2")) throw new NotReady(ready);
      staged.push(...names);
      return names;
    },
    (name) => name[0],
  );
  const [, a2, a3, b1] = ["a1", "a2", "a3", "b1"].map(write);
  await b1;
  const a4 = write("a4");
  await write("b2");
  expect(committed).toEqual(["a1", "b1", "b2"]);
  ready = undefined;
  release();
  await Promise.all([a2, a3, a4, write("a5")]);
  expect(committed.slice(3)).toEqual(["a2", "a3", "a4", "a5"]);
});
