// Installs the real agent CLIs into a cache, then runs their tests where they can reach nothing but the mock model.
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";

const VERSIONS = {
  "@anthropic-ai/claude-code": "2.1.358",
  "@openai/codex": "0.177.4",
  "@earendil-works/pi-coding-agent": "1.11.0",
};
/** Pi needs it. */
const PI_NODE = { major: 22, minor: 19, pinned: "22.22.3" };

const root = join(import.meta.dirname, "..", "..");
const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "rigmesh-agents");
const run = (program, ...args) => execFileSync(program, args, { stdio: ["ignore", 2, 2] });

function fail(message) {
  console.error(message);
  process.exit(1);
}

function installClis() {
  const folder = join(cache, `clis-${Object.values(VERSIONS).join("-")}`);
  if (!existsSync(folder)) {
    // Moved into place only when whole.
    const scratch = `${folder}.${process.pid}`;
    mkdirSync(scratch, { recursive: true });
    try {
      const packages = Object.entries(VERSIONS).map(([name, version]) => `${name}@${version}`);
      run(
        "npm",
        "install",
        "--prefix",
        scratch,
        "--ignore-scripts",
        "--no-audit",
        "--no-fund",
        "--loglevel=error",
        ...packages,
      );
      // It links the program for this platform into place.
      run(process.execPath, join(scratch, "node_modules/@anthropic-ai/claude-code/install.cjs"));
      renameSync(scratch, folder);
    } finally {
      rmSync(scratch, { recursive: true, force: true });
    }
  }
  return join(folder, "node_modules", ".bin");
}

function installNode() {
  const [major, minor] = process.versions.node.split(".").map(Number);
  if (major > PI_NODE.major || (major === PI_NODE.major && minor >= PI_NODE.minor)) return dirname(process.execPath);
  const folder = join(cache, `node-${PI_NODE.pinned}`);
  if (!existsSync(join(folder, "bin", "node"))) {
    if (spawnSync("micromamba", ["--version"]).error)
      fail(`Pi needs Node ${PI_NODE.major}.${PI_NODE.minor} or later. Run this with one, or install micromamba.`);
    run("micromamba", "create", "-y", "-q", "-p", folder, "-c", "conda-forge", `nodejs=${PI_NODE.pinned}`);
  }
  return join(folder, "bin");
}

if (process.platform !== "linux") fail("These tests need Linux, whose namespaces keep the agents off the network.");
const path = [installClis(), installNode(), "/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"].join(":");

// The repository and the cache may themselves lie under /tmp, so they are mounted again in the private one.
const ISOLATE = `set -e
ip link set lo up
exec 3< "$1" 4< "$2"
mount -t tmpfs tmpfs /tmp
mkdir -p "$1" "$2" /tmp/home
mount --no-canonicalize --rbind /proc/self/fd/3 "$1"
mount --no-canonicalize --rbind /proc/self/fd/4 "$2"
exec 3<&- 4<&-
cd "$1"
shift 2
# The shell stays, as the process that collects orphans.
"$@"
exit $?`;
const config = process.argv.includes("--config") ? [] : ["--config", "test/agents/vitest.config.ts"];
const vitest = ["node_modules/vitest/vitest.mjs", "run", ...config];
const { SEED, CHANGES } = process.env;
const isRoot = process.getuid() === 0;
// Only the mounts need to be made as root.
const asSelf = isRoot ? [] : ["unshare", `--map-user=${process.getuid()}`, `--map-group=${process.getgid()}`];
const { status, error } = spawnSync(
  "unshare",
  [
    ...(isRoot ? [] : ["--map-root-user"]),
    // With a process namespace too, nothing that an agent starts outlives the run.
    ...["--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"],
    ...["sh", "-c", ISOLATE, "sh", root, cache, ...asSelf, process.execPath, ...vitest, ...process.argv.slice(2)],
  ],
  {
    stdio: "inherit",
    env: { PATH: path, HOME: "/tmp/home", LANG: "C.UTF-8", NO_COLOR: "1", RIG_TEST_ISOLATED: "1", SEED, CHANGES },
  },
);
if (error) fail(`unshare could not be run: ${error.message}`);
process.exit(status ?? 1);
