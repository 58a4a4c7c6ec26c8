import type { Alert } from "../gen/rigmesh/v1/alerts.js";
import type { DigestLine, HostDigest } from "../gen/rigmesh/v1/digest.js";
import { byUrgency } from "../severity.js";
import { joinUsage, type UsageRows } from "./usage.js";

export type DigestSection = "finished" | "failed" | "automatic";

export interface Happenings {
  /** By noun, such as `item` or `restart`. */
  counts: Record<string, number>;
  /** The latest of each noun on each host, newest first. */
  lines: Array<DigestLine & { host: string; noun: string }>;
}

/** A host whose part is missing. */
export interface Gap {
  host: string;
  error: string;
  message: string;
  lastSeen: string | null;
}

export interface Digest extends Record<DigestSection, Happenings> {
  /** Those that answered. */
  hosts: string[];
  gaps: Gap[];
  /** By rig. */
  usage: UsageRows;
  /** The most urgent of each host, with their texts cut short. */
  needsYou: { count: number; alerts: Alert[] };
}

function happenings(answers: HostDigest[], section: DigestSection): Happenings {
  const counts: Happenings["counts"] = {};
  const lines = answers.flatMap(({ host, parts }) =>
    parts
      .filter((part) => part.section === section)
      .flatMap(({ noun, count, lines }) => {
        counts[noun] = (counts[noun] ?? 0) + count;
        return lines.map((line) => ({ host, noun, ...line }));
      }),
  );
  return { counts, lines: lines.sort((a, b) => b.at.localeCompare(a.at)) };
}

export function joinDigests(answers: HostDigest[], gaps: Gap[]): Digest {
  return {
    hosts: answers.map(({ host }) => host),
    gaps,
    finished: happenings(answers, "finished"),
    failed: happenings(answers, "failed"),
    automatic: happenings(answers, "automatic"),
    usage: joinUsage(
      answers.flatMap(({ usage }) => usage ?? []),
      "rig",
      answers.length > 1,
    ),
    needsYou: {
      count: answers.reduce((sum, { alertCount }) => sum + alertCount, 0),
      alerts: answers.flatMap(({ alerts }) => alerts).sort(byUrgency),
    },
  };
}
