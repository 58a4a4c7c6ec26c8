import { test } from "vitest";
import { Bench } from "./support.js";

// Input that is turned off has no notification, like an exit that tmux misses, and unlike that can be had at will.
test.concurrent.for([true, false])(
  "a change that tmux runs no hook for is seen, with watched: %s",
  async (watched, { expect, onTestFinished }) => {
    const bench = new Bench();
    onTestFinished(() => bench.destroy());
    const pane = await bench.tmux.open({
      name: "quiet",
      argv: ["cat"],
      cwd: "/",
      env: { PATH: process.env.PATH },
      watched,
    });
    await bench.tmux.refresh();
    for (const off of [true, false, true]) {
      await bench.tmux.run(["select-pane", off ? "-d" : "-e", "-t", pane.row.id]);
      await expect.poll(() => pane.row.inMode).toBe(off);
    }
  },
);
