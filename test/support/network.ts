// Hosts in network namespaces of their own, each joined by a veth pair to an outer one that routes between them. The
// machine's own network is never changed. A namespace has no name, and is held by a process that ends with this one.
import { execFile, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { pipeline } from "node:stream";
import { promisify } from "node:util";
import { Host } from "./host.js";

const PATH = `${process.env.PATH}:/usr/sbin:/sbin`;

/** For `describe.skipIf(!HAS_NAMESPACES)`. */
export const HAS_NAMESPACES =
  spawnSync("unshare", ["--net", "ip", "link", "add", "type", "veth"], { env: { PATH } }).status === 0;
if (!HAS_NAMESPACES) {
  if (process.env.REQUIRE_NAMESPACES) throw new Error("REQUIRE_NAMESPACES is set, but none can be made here.");
  console.warn("No network namespace can be made here (it takes root, unshare and ip): those tests are skipped.");
}

/** Listens in the namespace that it runs in, and hands the listening socket to its parent. */
const LISTEN = `const server = require("net").createServer().listen(Number(process.argv[1]), "127.0.0.1", () =>
  process.send("listening", server, () => server.close(() => process.disconnect())))`;

class Namespace {
  static async create() {
    const setUp = "echo 0 > /proc/sys/net/ipv6/conf/default/accept_dad; ip link set lo up && echo && exec cat";
    const holder = spawn("unshare", ["--net", "sh", "-c", setUp], { env: { PATH } });
    await once(holder.stdout, "data");
    return new Namespace(holder);
  }

  constructor(holder) {
    this.holder = holder;
    /** The arguments of `nsenter` that come before a command. */
    this.enter = ["--target", String(holder.pid), "--net"];
  }

  /** Runs shell commands inside, and stops at the first that fails. */
  run(...commands) {
    return promisify(execFile)("nsenter", [...this.enter, "sh", "-ec", commands.join("\n")], { env: { PATH } });
  }

  async destroy() {
    await once(this.holder.stdin.end() && this.holder, "close");
  }
}

/**
 *   const network = await Network.create();
 *   const [a, b, hub] = await Promise.all(["a", "b", "hub"].map((name) => network.host(name)));
 *   await network.connect([a, hub], [b, hub]);
 *   await Promise.all([a, b, hub].map((host) => host.start()));
 *
 * No host reaches another until `connect` says so.
 */
export class Network {
  hosts = [];
  #outer;
  #made = 0;
  #exposed = [];
  #servers = [];
  #sockets = new Set();
  /** The routing rules in force, by pair of hosts. */
  #rules = new Map();

  static async create() {
    const network = new Network();
    network.#outer = await Namespace.create();
    await network.#outer.run(
      "echo 1 > /proc/sys/net/ipv4/ip_forward",
      "echo 1 > /proc/sys/net/ipv6/conf/all/forwarding",
      "echo 0 > /proc/sys/net/ipv4/conf/all/rp_filter",
      "echo 0 > /proc/sys/net/ipv4/conf/default/rp_filter",
      "ip -4 rule add priority 300 from 10.77.0.0/16 to 10.77.0.0/16 iif lo lookup main",
      "ip -6 rule add priority 300 iif lo lookup main",
      "ip -4 rule add priority 400 blackhole",
      "ip -6 rule add priority 400 blackhole",
    );
    if (process.env.RIG_TEST_POSTGRES) await network.expose(Number(new URL(process.env.RIG_TEST_POSTGRES).port));
    return network;
  }

  /**
   * A `Host` named `name` whose node has not run yet; `options` are those of `Host.create`. It also has an `address`, an
   * `address6` and a `namespace`, and its `url` is the one that others dial. Its node listens on loopback, unless
   * `env` has `OPENRIG_HOST: "0.0.0.0"` or it invites.
   */
  async host(name, { env, ...options } = {}) {
    const n = ++this.#made;
    const [namespace, host] = await Promise.all([
      Namespace.create(),
      Host.create({ ...options, env: { ...(name && { OPENRIG_HOST_NAME: name }), ...env } }),
    ]);
    this.hosts.push(host);
    const [address, address6] = [`10.77.${n}.2`, `fd77:${n}::2`];
    Object.assign(host, { namespace, address, address6, url: `http://${address}:${host.port}` });
    host.launcher = ["nsenter", ...namespace.enter];
    // A node that a client of this process started would be outside the namespace.
    const client = host.client.bind(host);
    host.client = (...args) => {
      const made = client(...args);
      const call = made.call.bind(made);
      return Object.assign(made, { call: (method, init, more) => call(method, init, { ...more, start: false }) });
    };
    await this.#outer.run(
      `ip link add host${n} type veth peer name eth0 netns ${namespace.holder.pid}`,
      `ip address add 10.77.${n}.1/24 dev host${n}`,
      `ip address add fd77:${n}::1/64 dev host${n} nodad`,
      `ip link set host${n} up`,
    );
    await namespace.run(
      `ip address add ${address}/24 dev eth0`,
      `ip address add ${address6}/64 dev eth0 nodad`,
      "ip link set eth0 up",
      `ip route add default via 10.77.${n}.1`,
      `ip -6 route add default via fd77:${n}::1`,
    );
    await Promise.all(this.#exposed.map((port) => this.#forward(host, port)));
    return host;
  }

  /** Makes a server on this process's 127.0.0.1, such as the mock model, answer at the same address on every host. */
  async expose(port) {
    this.#exposed.push(port);
    await Promise.all(this.hosts.map((host) => this.#forward(host, port)));
  }

  /** Lets each pair reach each other, at first or after a `cut`. A pair may end with `{ only: 6 }` or `{ only: 4 }`. */
  async connect(...pairs) {
    for (const [a, b, { only } = {}] of pairs) await this.#route(a, b, "lookup main", only ? [only] : [4, 6]);
  }

  /** Drops the packets between two hosts in silence. With `loudly` the sender is told, so a dial fails at once. */
  cut(a, b, { loudly = false } = {}) {
    return this.#route(a, b, loudly ? "unreachable" : "blackhole", [4, 6]);
  }

  async destroy() {
    const ended = await Promise.allSettled(this.hosts.map((host) => host.destroy()));
    for (const server of this.#servers) server.close();
    for (const socket of this.#sockets) socket.destroy();
    await Promise.all([this.#outer, ...this.hosts.map((host) => host.namespace)].map((each) => each.destroy()));
    for (const { reason } of ended) if (reason) throw reason;
  }

  /** Replaces the rules for a pair. A router limits how often it refuses, so a refusal is the sender's own rule. */
  async #route(a, b, action, families) {
    const pair = String([a.address, b.address].sort());
    const rules = families.flatMap((family) => {
      const address = (host) => (family === 4 ? host.address : host.address6);
      const rule = (from, to) =>
        action === "unreachable"
          ? [from.namespace, `ip -${family} rule VERB priority 100 to ${address(to)} ${action}`]
          : [this.#outer, `ip -${family} rule VERB priority 100 from ${address(from)} to ${address(to)} ${action}`];
      return [rule(a, b), rule(b, a)];
    });
    const apply = (verb, list = []) =>
      Promise.all(list.map(([namespace, rule]) => namespace.run(rule.replace("VERB", verb))));
    const before = this.#rules.get(pair);
    this.#rules.set(pair, rules);
    await apply("del", before);
    await apply("add", rules);
  }

  async #forward(host, port) {
    const command = [...host.namespace.enter, process.execPath, "-e", LISTEN, String(port)];
    const child = spawn("nsenter", command, { stdio: ["ignore", "ignore", "inherit", "ipc"] });
    const [[, server]] = await Promise.all([once(child, "message"), once(child, "exit")]);
    this.#servers.push(server);
    server.on("connection", (inner) => {
      this.#sockets.add(inner.setNoDelay());
      pipeline(inner, connect({ port, host: "127.0.0.1", noDelay: true }), inner, () => this.#sockets.delete(inner));
    });
  }
}
