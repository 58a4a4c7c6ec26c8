import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { git, repository } from "../spanning/support.js";

export const RIG = "shop";
export const REVIEWER = "dev-qa@shop";
export const RUNTIMES = {
  "dev-impl-1@shop": "codex",
  "dev-impl-2@shop": "codex",
  "dev-web@shop": "claude-code",
  "dev-cli@shop": "pi",
  [REVIEWER]: "pi",
};
export const SEATS = Object.keys(RUNTIMES);

/** No name may be in two files, so a change can pass alone and fail on top of another. */
const CHECK = `twice=$(cat changes/* | sort | uniq -d)
[ -z "$twice" ] || { echo "$twice is in two files"; exit 1; }
`;

/**
 * What the agents run. Each verb can be repeated, as by an agent that looks at what it has done before it goes on.
 * A `conflict` or `clash` needs a change on main that this branch lacks, and says whether there was one.
 */
const WORK = `set -e
verb=$1 name=$2 more=$3
case $verb in
write)
  if [ -z "$(git log --format=%h --grep "^$name$")" ]; then
    tip=$(git rev-parse -q --verify refs/rig/main || git rev-parse main)
    rival=$(git diff --name-only --diff-filter=A HEAD "$tip" -- changes | head -1)
    echo "$name" > "changes/$name"
    case \${rival:+$more} in
    conflict) echo "$name was here" > "$rival"; echo "has a rival" ;;
    clash) basename "$rival" >> "changes/$name"; echo "has a rival" ;;
    esac
    git add changes
    git commit -qm "$name"
  fi ;;
mend)
  [ -z "$more" ] || git merge -q -X theirs -m "Catch up for $name" "$more"
  echo "$name" > "changes/$name"
  git commit -qam "Mend $name" --allow-empty ;;
review)
  git show "$more:changes/$name" ;;
esac
echo "$verb is done"
`;

const RIG_FILE = {
  version: "0.2",
  name: RIG,
  host: "home",
  merge: { into: "main", check: "sh check.sh", approve: REVIEWER },
  permissions: { allow: ["sh work.sh"] },
  supervise: { idle_after: "3s", silent_after: "5s" },
  pods: [
    {
      id: "dev",
      members: [
        { id: "impl", runtime: "codex", replicas: 2, host: ["home", "far"] },
        { id: "web", runtime: "claude-code", host: "laptop" },
        { id: "cli", runtime: "pi" },
        { id: "qa", runtime: "pi", host: "far" },
      ].map((member) => ({ ...member, worktree: true })),
    },
  ],
};

export function createProject(host) {
  const files = {
    "rig.yaml": JSON.stringify(RIG_FILE),
    "check.sh": CHECK,
    "work.sh": WORK,
    "changes/first": "first\n",
  };
  return repository(host, RIG, files);
}

/** What the checker needs to know of main. The check is run again on each first-parent commit, in a clone. */
export function readMain(folder, scratch) {
  const clone = join(scratch, "main");
  git(scratch, "clone", "-q", "-b", "main", folder, clone);
  const lines = (...args) =>
    git(clone, ...args)
      .split("\n")
      .filter(Boolean);
  const files = lines("ls-tree", "--name-only", "main:changes");
  const subjects = lines("log", "--no-merges", "--format=%s", "main");
  const commits = lines("rev-list", "--first-parent", "--reverse", "main").map((commit, at) => {
    git(clone, "checkout", "-q", commit);
    return {
      commit,
      passes: spawnSync("sh", ["-c", CHECK], { cwd: clone }).status === 0,
      brings: at === 0 ? [] : lines("log", "--no-merges", "--format=%s", `${commit}^..${commit}`),
      approvedBy: lines("log", "-1", "--format=%(trailers:key=Rig-Approved-By,valueonly)")[0],
    };
  });
  return { files, subjects, commits };
}
