import { setTimeout as sleep } from "node:timers/promises";
import { killNow } from "./cluster.js";
import { randomStream } from "./random.js";

/** Past the 12 s after which a silent link is given up. */
const LONG_STALL_MS = 13_000;
const AT_ONCE = 2;
/** How long a fault waits at most for its share of the operations. */
const LONGEST_PAUSE_MS = 3000;

async function restart(host) {
  // Its database may be away too.
  for (let tries = 0; ; tries++) {
    try {
      return await host.start();
    } catch (error) {
      if (tries > 100 || !/database_unavailable|database_in_use/.test(error.message)) throw error;
      await sleep(200);
    }
  }
}

async function loseAnswers(proxy, ms) {
  await proxy.dropAnswers();
  await sleep(Math.min(ms, 300));
  await proxy.cut();
  await proxy.heal();
}

function during(begin, end) {
  return async (target, ms) => {
    await begin(target);
    await sleep(ms);
    await end(target);
  };
}

const signal = (name) => (host) => process.kill(host.pid, name);
const heal = (link) => link.heal();
const stopServer = (mode) =>
  during(
    ({ server }) => server.stop(mode),
    ({ server }) => server.start(),
  );

const KINDS = {
  "kill -9": { on: "hosts", inflict: during(killNow, restart), weight: 2 },
  SIGSTOP: { on: "hosts", inflict: during(signal("SIGSTOP"), signal("SIGCONT")), stalls: true },
  "link cut": { on: "links", inflict: during((link) => link.cut(), heal) },
  "link black-holed": { on: "links", inflict: during((link) => link.blackHole(), heal), stalls: true },
  "link loses answers": { on: "links", inflict: loseAnswers },
  // One cut link does not part two hosts, since the third relays.
  "host cut off": {
    on: "linksOfHosts",
    inflict: during(
      (links) => Promise.all(links.map((link) => link.cut())),
      (links) => Promise.all(links.map(heal)),
    ),
  },
  "PostgreSQL crash": { on: "servers", inflict: stopServer("immediate") },
  "PostgreSQL restart": { on: "servers", inflict: stopServer("fast") },
  "database loses answers": { on: "servers", inflict: ({ proxy }, ms) => loseAnswers(proxy, ms) },
};

/** Endless rounds, each with every kind of fault. The first has no long stall, which keeps a short run short. */
function* schedule(seed, targets) {
  const random = randomStream(seed, "faults");
  const names = Object.entries(KINDS).flatMap(([name, { on, weight = 1 }]) =>
    targets[on].length > 0 ? Array(weight).fill(name) : [],
  );
  for (let round = 0; ; round++) {
    for (const name of random.shuffle(names)) {
      const { on, stalls } = KINDS[name];
      const ms = stalls && round > 0 && random.chance(0.08) ? LONG_STALL_MS : 100 + random.below(900);
      yield { name, target: random.pick(targets[on]), pauseMs: 100 + random.below(400), ms };
    }
  }
}

/**
 * Inflicts `least` faults, some overlapping, and more until `progress()` is 1. They keep pace with it, so that neither
 * waits for the other at the end. All are healed when it resolves to their number by kind.
 */
export async function inflictFaults({ hosts, links, postgres }, seed, least, progress) {
  const linksOfHosts = links.map((link, index) => [link, links.at(index - 1)]);
  const faults = schedule(seed, { hosts, links, linksOfHosts, servers: postgres ? [postgres] : [] });
  const busy = new Map();
  const counts = {};
  let begun = 0;
  const lane = async () => {
    while (begun < least || progress() < 1) {
      for (let waited = 0; progress() < Math.min(1, begun / least) && waited < LONGEST_PAUSE_MS; waited += 50)
        await sleep(50);
      const { name, target, pauseMs, ms } = faults.next().value;
      begun++;
      const inflicted = Promise.resolve(busy.get(target))
        .then(() => sleep(pauseMs))
        .then(() => KINDS[name].inflict(target, ms));
      busy.set(target, inflicted);
      await inflicted;
      counts[name] = (counts[name] ?? 0) + 1;
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, lane));
  return counts;
}
