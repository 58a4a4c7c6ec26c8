import { setTimeout as sleep } from "node:timers/promises";
import { vi } from "vitest";
import { move } from "../../src/api/verbs/index.js";
import { KeyedMutex } from "../../src/base/mutex.js";
import { linksOf } from "../faults/observe.js";
import { processesOf } from "./hosts.js";
import { SEATS } from "./project.js";

const PATIENT = { timeout: 120_000, interval: 200 };

/** Past the 12 s after which a silent link is given up. */
const SHORTEST_SLEEP_MS = 13_000;

/** Until `host` has, or has given up, its direct link to `peer`. Only a node that is not killed meanwhile can tell. */
function untilDirect(hosts, host, peer, wanted) {
  const isSo = async () => {
    const links = await linksOf(hosts.clients.get(host)).catch(() => []);
    return links.some(({ id, status, via }) => id === peer.id && (status === "up" && !via) === wanted);
  };
  return vi.waitUntil(isSo, PATIENT);
}

function signalAll(processes, signal) {
  for (const { pid } of processes) {
    try {
      process.kill(pid, signal);
    } catch {
      // It had ended by itself.
    }
  }
}

/** Each gives what it needs to itself, and how it is inflicted and healed. `begin` records it. */
const KINDS = {
  kill(hosts, { pick, ms }) {
    const host = hosts.all[pick % 3];
    const inflict = async (begin) => {
      const pid = host.pid;
      const fault = begin({ host: host.id, pid });
      await host.kill();
      await sleep(ms);
      fault.nextPid = (await host.start()).pid;
    };
    return { needs: host.id, inflict };
  },

  cut(hosts, { pick, ms, round }) {
    // In a short night it must overlap the laptop's sleep, as both take the 12 s in which a silent link is given up.
    const [a, b] = round > 0 && pick % 2 === 0 ? [hosts.home, hosts.laptop] : [hosts.home, hosts.far];
    const inflict = async (begin) => {
      await untilDirect(hosts, b, a, true);
      begin({ host: a.id });
      await hosts.network.cut(a, b);
      await untilDirect(hosts, b, a, false);
      await sleep(ms);
      await hosts.network.connect([a, b]);
    };
    return { needs: b.id, inflict };
  },

  sleep(hosts, { ms }) {
    const { laptop, home, far, network } = hosts;
    const inflict = async (begin) => {
      await untilDirect(hosts, laptop, home, true);
      begin({ host: laptop.id });
      laptop.isAsleep = true;
      // Oldest first, since tmux wakes a pane that it sees stop; twice, for those that were just being started.
      for (const _ of [1, 2]) signalAll(processesOf(laptop), "SIGSTOP");
      try {
        await Promise.all([network.cut(laptop, home), network.cut(laptop, far)]);
        await sleep(SHORTEST_SLEEP_MS + ms);
      } finally {
        signalAll(processesOf(laptop).reverse(), "SIGCONT");
        laptop.isAsleep = false;
      }
      await network.connect([laptop, home], [laptop, far]);
    };
    return { needs: laptop.id, inflict };
  },

  move(hosts, { pick }, note) {
    const seat = SEATS[pick % SEATS.length];
    const inflict = async (begin) => {
      const [{ host: from }] = await vi.waitUntil(() => hosts.panesOf(seat)[0] && hosts.panesOf(seat), PATIENT);
      const to = hosts.all.filter((host) => host !== from)[pick % 2];
      begin({ seat, host: to.id });
      // Other outages may refuse it or call it off. A person would type it again.
      const tryOnce = () =>
        hosts.ask(hosts.laptop, move, { name: seat, to: to.id }).catch((error) => {
          note("operator", `the move of ${seat} to ${to.id} failed: ${error.code}: ${error.message}`);
        });
      await vi.waitUntil(tryOnce, { ...PATIENT, interval: 1000 });
    };
    return { needs: "the operator", inflict };
  },
};

/**
 * Inflicts each outage when its time has come, some at once, and keeps `inflicted`, which is `{ ended, failed }`, up to
 * date. All are healed when it resolves.
 */
export async function inflictOutages(hosts, outages, { begun, faults, note }, inflicted, signal) {
  const mutex = new KeyedMutex();
  const inflictOne = async (outage) => {
    const { kind, after, pauseMs } = outage;
    while (begun.size < after) await sleep(500, undefined, { signal });
    const { needs, inflict } = KINDS[kind](hosts, outage, note);
    const begin = (about) => {
      note("night", `${kind} begins: ${JSON.stringify(about)}`);
      return faults[faults.push({ kind, at: Date.now(), ...about }) - 1];
    };
    await mutex.run(needs, () => sleep(pauseMs, undefined, { signal }).then(() => inflict(begin)));
    note("night", `${kind} has ended`);
    inflicted.ended++;
  };
  await Promise.all(
    outages.map((outage) =>
      inflictOne(outage).catch(({ message }) => inflicted.failed.push(`${JSON.stringify(outage)}: ${message}`)),
    ),
  );
}
