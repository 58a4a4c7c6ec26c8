// Each commit of a move is held up in the database while a node is killed or the link is cut. By default each step meets
// one fault; EVERY_FAULT=1 gives each step all four.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import postgres from "postgres";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { submissions } from "../seats/support.js";
import { git, manage } from "../spanning/support.js";
import { changeItem, createItem, send } from "../support/calls.js";
import { HAS_NAMESPACES, Network } from "../support/network.js";
import { folderOf, move, runningOn, upProject } from "./support.js";

const SEAT = "dev-impl@shop";
const STEPS = [
  ...["waiting", "packing", "sent", "leaving", "done"].map((step) => ["source", step]),
  ...["receiving", "unpacking", "starting", "confirming", "done"].map((step) => ["target", step]),
];
const FAULTS = ["is killed before its commit", "is killed in its commit", "loses the other node", "loses the link"];
const CASES = STEPS.flatMap((step, index) =>
  (process.env.EVERY_FAULT ? FAULTS : [FAULTS[index % FAULTS.length]]).map((fault) => [...step, fault]),
);

const TRAP = `
  create table public.trap (step text);
  create function public.hold() returns trigger language plpgsql as $$ begin
    if coalesce((select move::jsonb->>'step' from rigmesh.moves where id = coalesce(new.id, old.id)), 'done') in (select step from public.trap)
      and coalesce(new.move, old.move)::jsonb->>'step' <> 'expected' then perform pg_advisory_xact_lock_shared(77); end if;
    return null;
  end $$;
  create constraint trigger hold after insert or delete on rigmesh.moves deferrable initially deferred for each row execute function public.hold()`;

describe.skipIf(!HAS_NAMESPACES || !process.env.RIG_TEST_POSTGRES)("a move", () => {
  let network: Network;
  let hosts = [];
  const sent = { a: [], b: [] };
  const items = [];
  let [round, arrivals] = [0, 0];

  beforeAll(async () => {
    network = await Network.create();
    hosts = await Promise.all(["a", "b"].map((name) => network.host(name, { env: { OPENRIG_HOST: "0.0.0.0" } })));
    const [a, b] = hosts;
    await network.connect(hosts);
    for (const host of hosts) host.env.RIGMESH_STUB_LOG = a.folder;
    await Promise.all(hosts.map((host) => host.start()));
    await manage(a, b);
    await a.json(["host", "allow", "b", "manage"]);
    for (const host of hosts) {
      host.sql = postgres(host.env.OPENRIG_DATABASE_URL, { max: 1 });
      host.calls = host.client();
      await host.sql.unsafe(TRAP);
    }
    await upProject(a, "shop", [{ id: "impl", runtime: "stub", worktree: true }]);
  });

  afterAll(async () => {
    await Promise.all(hosts.map(({ sql }) => sql?.end()));
    await network.destroy();
  });

  /** What the stub said of its start, which is in its pane's title. */
  const launchedWith = (host) =>
    /resumed|started/.exec(
      Buffer.from(host.tmux("display-message", "-p", "-t", `=${SEAT}:`, "#{pane_title}")).toString(),
    )?.[0];

  async function sendFrom(host) {
    const word = `word-${host.id}${sent[host.id].length}`;
    sent[host.id].push(word);
    await send(host.calls, host.id === "b" && round === 1 ? `${SEAT}@a` : SEAT, word, { waitMs: 0 });
  }

  test.each(CASES)(
    "whose %s is about to be at %s, and %s, ends with the seat in one place",
    async (side, step, fault) => {
      round++;
      const [source] = hosts.filter(({ id }) => runningOn(hosts, SEAT).includes(id));
      const target = hosts.find((host) => host !== source);
      const [held, other] = side === "source" ? [source, target] : [target, source];
      const from = folderOf(source, SEAT);
      git(from, "commit", "-qa", "--allow-empty", "-m", `round ${round}`);
      writeFileSync(join(from, "README"), `round ${round}\n`);
      writeFileSync(join(from, `new-${round}`), "");
      const files = git(from, "status", "--porcelain=v2", "--branch");
      // A stub's place in its script stands for a conversation.
      source.write(`home/stubs/${SEAT}`, String(round));
      const {
        item: { qitemId },
      } = await createItem(source.calls, { destination: SEAT, body: `round ${round}` });
      await changeItem(source.client({ seat: SEAT }), qitemId, { verb: "claim" });
      items.push(qitemId);

      await held.sql`select pg_advisory_lock(77)`;
      await held.sql`insert into trap values (${step})`;
      // The hosts are not read at one instant, so only what two readings in opposite orders show counts.
      const runsTwice = () => [hosts, hosts.toReversed()].every((order) => runningOn(order, SEAT).length > 1);
      const sightings = [];
      const watch = setInterval(() => sightings.push(runsTwice()), 250);
      onTestFinished(() => clearInterval(watch));
      await Promise.all(hosts.map(sendFrom));
      const asked = move(source.calls, SEAT, target).catch((error) => error);
      const waiter = () =>
        held.sql`select pid from pg_locks where locktype = 'advisory' and objid = 77 and not granted and database = (select oid from pg_database where datname = current_database())`;
      await expect.poll(async () => (await waiter()).length).toBe(1);
      const [{ pid }] = await waiter();
      await sendFrom(other);

      const killed = fault.startsWith("is killed") ? held : fault.endsWith("node") ? other : undefined;
      if (killed) process.kill(killed.pid, "SIGKILL");
      else {
        await network.cut(...hosts);
        await source.namespace.run("ss -K dst 10.77.0.0/16 >/dev/null 2>&1 || true");
      }
      if (fault.includes("before")) await held.sql`select pg_terminate_backend(${pid}, 10000)`;
      await held.sql`delete from trap`;
      await held.sql`select pg_advisory_unlock(77)`;
      await Promise.all(hosts.filter((host) => host !== killed).map(sendFrom));
      if (killed) await expect.poll(() => killed.start().then(() => true, String)).toBe(true);
      else {
        await expect
          .poll(async () => (await source.json(["host", "ls"])).find(({ id }) => id === target.id).status)
          .not.toBe("up");
        await network.connect(hosts);
      }
      await Promise.all(hosts.map(sendFrom));
      await asked;

      const underWay = async () =>
        (
          await Promise.all(
            hosts.map(({ sql }) => sql`select move from rigmesh.moves where move::jsonb->>'step' <> 'expected'`),
          )
        ).flat();
      await expect.poll(underWay).toEqual([]);
      expect(sightings).not.toContain(true);
      const places = runningOn(hosts, SEAT);
      if (places[0] === target.id) expect(launchedWith(target)).toBe("resumed");
      // Only a move that was never stored may leave it where it was.
      expect(places).toEqual(step === "waiting" && fault.includes("before") ? [expect.any(String)] : [target.id]);
      const host = hosts.find(({ id }) => id === places[0]);
      const to = folderOf(host, SEAT);
      expect(git(to, "status", "--porcelain=v2", "--branch")).toBe(files);
      expect(readFileSync(join(to, "README"), "utf8")).toBe(`round ${round}\n`);
      if (host === target) arrivals++;
      const heard = (id) =>
        submissions(hosts[0].folder, SEAT).flatMap((text) => text.match(new RegExp(`word-${id}\\d+`, "g")) ?? []);
      await expect.poll(() => ({ a: heard("a"), b: heard("b") })).toEqual(sent);
      expect(submissions(hosts[0].folder, SEAT).filter((text) => text.includes("You have been moved"))).toHaveLength(
        arrivals,
      );
      const open = async () =>
        (
          await host.sql`select id from rigmesh.items where host = ${host.id} and state = 'in-progress' and claimed_by = ${SEAT}`
        )
          .map(({ id }) => id)
          .sort();
      await expect.poll(open).toEqual(items.toSorted());
      expect(
        await hosts.find((each) => each !== host).sql`select id from rigmesh.items where host <> ${host.id}`,
      ).toHaveLength(0);
    },
  );
});
