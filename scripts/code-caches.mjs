// Runs common commands, each of which adds the functions that it needed to its V8 code cache.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http2";
import { join } from "node:path";

const COMMANDS = [
  "--help",
  "queue list --help",
  "ps",
  "whoami",
  "queue list",
  "queue create --destination a-b@c --body text",
  "send a-b@c text --verify",
];

function run(program, line, home) {
  const env = { RIGMESH_WRITE_CODE_CACHE: "1", OPENRIG_HOME: home };
  const args = [`dist/bin/${program}.cjs`, ...line.split(" ")];
  return once(execFile(process.execPath, args, { env, timeout: 60_000 }), "close");
}

/** Stands in for a node, so that the code for a whole call is cached. Every answer is an empty message. */
function answerEmpty(stream) {
  stream.on("error", () => {}).on("wantTrailers", () => stream.sendTrailers({ "grpc-status": "0" }));
  stream.respond({ "content-type": "application/grpc" }, { waitForTrailers: true });
  stream.resume().end(Buffer.alloc(5));
}

export async function writeCodeCaches() {
  // Not under TMPDIR, which may be too long for a socket.
  const home = mkdtempSync("/tmp/rigmesh-build-");
  const server = createServer().on("stream", answerEmpty).listen(join(home, "node.sock"));
  try {
    await once(server, "listening");
    for (const line of COMMANDS) await run("rig", line, home);
  } finally {
    server.close();
    rmSync(home, { recursive: true });
  }
  // This home cannot be used, so the node stops once it has loaded.
  await run("node", "serve", "/dev/null");
}
