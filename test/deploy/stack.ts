import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { promisify } from "node:util";
import { packagePath } from "../../src/base/programs.js";

const IMAGE = "rigmesh-test";
export const HOST_IMAGE = `${IMAGE}:host`;
export const PROJECT = `rigmesh-test-${randomBytes(4).toString("hex")}`;

/** A project of its own, on ports that the engine picks, so that a mesh of the user's is left alone. */
const env = {
  ...process.env,
  COMPOSE_PROJECT_NAME: PROJECT,
  COMPOSE_FILE: "docker-compose.yml",
  COMPOSE_PROFILES: "",
  RIGMESH_IMAGE: HOST_IMAGE,
  HOST_A_PORT: "0",
  HOST_B_PORT: "0",
  PROMETHEUS_PORT: "0",
};

export async function docker(...args) {
  try {
    return (await promisify(execFile)("docker", args, { cwd: packagePath(), env, maxBuffer: 2 ** 26 })).stdout.trim();
  } catch (error) {
    throw new Error(`${error.message}${error.stdout ?? ""}`);
  }
}

export const compose = (...args) => docker("compose", ...args);
export const exec = (service, ...args) => compose("exec", "-T", service, ...args);
export const container = (service) => compose("ps", "-aq", service);
export const inspect = async (service) => JSON.parse(await docker("inspect", await container(service)))[0];

/** The address at which this machine reaches a service's port. */
export const published = async (service, port) => `http://${await compose("port", service, String(port))}`;

/** The stages are tagged as the next run's cache, and those of the last run are dropped. */
export async function buildImage() {
  const earlier = await docker("images", "-q", IMAGE);
  const build = (tag, ...flags) => docker("build", "-f", "deploy/Dockerfile", "-t", `${IMAGE}:${tag}`, ...flags, ".");
  const stage = (name) => build(name, "--target", name);
  await stage("base");
  // An engine without BuildKit would build these one after the other.
  await Promise.all([stage("runtime-packages"), stage("build")]);
  await build("host");
  const current = await docker("images", "-q", IMAGE);
  for (const id of earlier.split("\n")) if (!current.includes(id)) await docker("rmi", id).catch(() => {});
}

/** A host's service, driven as an operator would. */
export function hostIn(service) {
  const shell = (seat, ...argv) => compose("exec", "-T", "-e", `OPENRIG_SESSION_NAME=${seat}`, service, ...argv);
  const rigAs = async (seat, ...args) => JSON.parse(await shell(seat, "rig", ...args, "--json"));
  const rig = (...args) => rigAs("", ...args);
  return {
    shell,
    rigAs,
    rig,
    /** The envelopes in a seat's pane that hold `text`. */
    async received(seat, text) {
      const { content } = await rig("capture", seat, "--lines", "2000");
      return content.match(/^From: .*?^↩ Reply: [^\n]*/gms)?.filter((envelope) => envelope.includes(text)) ?? [];
    },
    async link() {
      return (await rig("host", "ls"))[0];
    },
    async health() {
      return (await fetch(`${await published(service, 7433)}/healthz`)).json();
    },
  };
}
