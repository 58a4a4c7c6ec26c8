import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { visible } from "../../../base/visible.js";
import { outline } from "./outline.js";

const DIFF_LINES: Array<[start: RegExp, kind: string]> = [
  [/^(diff --git |index |--- |\+\+\+ )/, "file"],
  [/^@@/, "hunk"],
  [/^\+/, "added"],
  [/^-/, "removed"],
];

function coloured(diff: string): JSX.Element[] {
  return diff.split("\n").map((line, index) => (
    <span key={index} class={DIFF_LINES.find(([start]) => start.test(line))?.[1]}>
      {`${line}\n`}
    </span>
  ));
}

interface LongTextProps {
  text: string;
  /** How many lines are shown until someone asks for all. */
  lines?: number;
  /** Set in the page's own type, and not as code. */
  prose?: boolean;
  diff?: boolean;
}

const CHARACTERS_A_LINE = 120;

/** Text that is never cut without a word. */
export function LongText({ text, lines = 30, prose, diff }: LongTextProps): JSX.Element {
  const [whole, setWhole] = useState(false);
  const shown = whole
    ? text
    : text
        .slice(0, lines * CHARACTERS_A_LINE)
        .split("\n", lines)
        .join("\n");
  const rest = text.trimEnd().length - shown.length;
  return (
    <>
      {prose ? (
        <p class="text">{shown}</p>
      ) : (
        <pre class={diff ? "code diff" : "code"}>{diff ? coloured(shown) : shown}</pre>
      )}
      {rest > 0 && (
        <button type="button" class="rest" onClick={() => setWhole(true)}>
          Show the other {rest.toLocaleString()} characters
        </button>
      )}
    </>
  );
}

/** Text as it is, and anything else as an outline. */
export function Data({ label, value, lines = 60 }: { label: string; value: unknown; lines?: number }): JSX.Element {
  return (
    <figure class="data" aria-label={label}>
      <figcaption>{label}</figcaption>
      <LongText text={typeof value === "string" ? value : visible(outline(value))} lines={lines} />
    </figure>
  );
}
