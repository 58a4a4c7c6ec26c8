import { expect, test } from "vitest";
import { procFile } from "../../src/platform/process/processes.js";
import { Bench } from "./support.js";

test.skipIf(process.platform !== "linux")(
  "tmux keeps nothing for the node of a pane that it no longer watches",
  async () => {
    const bench = new Bench();
    try {
      const argv = ["sh", "-c", "echo first; read go; head -c 24000000 /dev/zero; echo done; read go; echo last; cat"];
      const pane = await bench.tmux.open({
        name: "loud",
        argv,
        cwd: "/",
        env: { PATH: process.env.PATH },
        watched: true,
      });
      let heard = "";
      const stop = pane.watch((text) => (heard += text));
      await expect.poll(() => heard).toContain("first");
      stop();
      const enter = () => bench.tmux.run(["send-keys", "-t", pane.row.id, "Enter"]);
      await enter();
      await expect.poll(() => pane.capture(5)).toContain("done");
      const status = procFile(Number(await pane.expand("#{pid}")), "status");
      expect(Number(/RssAnon:\s+(\d+)/.exec(status)[1])).toBeLessThan(12_000);

      pane.watch((text) => (heard += text));
      await enter();
      await expect.poll(() => heard).toContain("last");
      expect(heard).not.toContain("done");
    } finally {
      await bench.destroy();
    }
  },
);
