import { createReadStream, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { createGunzip } from "node:zlib";
import { HostRpc, OutboxRpc } from "../../src/api/services.js";
import { digestAt } from "../attachments/digest.js";

/** Every host has the same seats, so only a triple tells them apart. */
export const SEATS = ["p-one@r", "p-two@r"];

/** Starts `SEATS` as stubs that log what they are sent. */
export function upStubs(host) {
  const env = { RIGMESH_STUB_LOG: join(host.folder, "panes") };
  const members = ["one", "two"].map((id) => ({ id, runtime: "stub" }));
  const rig = { version: "0.2", name: "r", pods: [{ id: "p", members }] };
  return host.json(["up", host.write("rig.json", JSON.stringify(rig))], { env });
}

/** What was submitted in a stub's pane, oldest first. */
export function paneOf(host, seat) {
  const file = join(host.folder, "panes", `${seat}.jsonl`);
  const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : [];
  return lines.map((line) => JSON.parse(line));
}

/** The parts of a whole envelope, or undefined for anything else. */
export function parseEnvelope(text) {
  const [, from, body, attached] =
    /^From: (\S+)\nTo: .+\nSent: .+\n---\n([\s\S]*)\n---\n((?:Attached: .+\n)*)↩ Reply: rig send \1 "\.\.\."$/.exec(
      text,
    ) ?? [];
  return from && { from, body, ...(attached && { paths: attached.match(/(?<=^Attached: ).+/gm) }) };
}

export function bodiesAt(host, seat = SEATS[0]) {
  return paneOf(host, seat).map((text) => parseEnvelope(text)?.body);
}

/** What `pick` makes of the rows of the named tables, read from a backup, which is the same on both databases. */
export async function tablesOf(host, names = ["messages", "items"], pick = (row) => row) {
  const file = join(host.folder, "tables.gz");
  await host.json(["backup", file]);
  const tables = Object.fromEntries(names.map((name) => [name, []]));
  let rows;
  for await (const line of createInterface({ input: createReadStream(file).pipe(createGunzip()) })) {
    if (line.startsWith('"')) rows = tables[JSON.parse(line)];
    else if (line.startsWith("{")) rows?.push(pick(JSON.parse(line)));
  }
  return tables;
}

/** The attachments on a host that hold what they should, each as `SHA256/NAME`. */
export function intactFilesOf(host) {
  const folder = join(host.home, "attachments");
  const found = existsSync(folder) ? readdirSync(folder, { recursive: true }) : [];
  return found.filter((path) => path.includes("/") && path.startsWith(digestAt(join(folder, path))));
}

export async function linksOf(client) {
  return (await client.call(HostRpc.list, {}, { start: false })).hosts;
}

/** A line for each link that has records to send, and for the oldest messages that wait. */
export async function backlogOf(client) {
  const { entries } = await client.call(OutboxRpc.list, {}, { start: false });
  const links = await linksOf(client);
  return [
    ...links.filter(({ backlog }) => backlog > 0).map(({ id, backlog }) => `${backlog} records for ${id}`),
    ...entries
      .filter(({ status }) => status !== "unconfirmed")
      .map(({ id, sessionName, host, status, reason }) => `${id} for ${sessionName}@${host} is ${status}: ${reason}`),
  ];
}

export async function isDrained(client) {
  return (await backlogOf(client)).length === 0;
}
