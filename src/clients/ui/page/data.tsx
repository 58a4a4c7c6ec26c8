import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { visible } from "../../../base/visible.js";
import { inWrittenOrder } from "./bidi.js";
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
      {inWrittenOrder(`${line}\n`)}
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
  /** Set as code, but mostly sentences, whose words run in their own script's direction. */
  sentences?: boolean | undefined;
}

const CHARACTERS_A_LINE = 120;

/** Text that is never cut without a word. */
export function LongText({ text, lines = 30, prose, diff, sentences }: LongTextProps): JSX.Element {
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
        <pre class={diff ? "code diff" : "code"}>
          {diff ? coloured(shown) : sentences ? shown : inWrittenOrder(shown)}
        </pre>
      )}
      {rest > 0 && (
        <button type="button" class="rest" onClick={() => setWhole(true)}>
          Show the other {rest.toLocaleString()} characters
        </button>
      )}
    </>
  );
}

interface DataProps extends Pick<LongTextProps, "lines" | "sentences"> {
  label: string;
  value: unknown;
}

/** Text as it is, and anything else as an outline. */
export function Data({ label, value, lines = 60, sentences }: DataProps): JSX.Element {
  return (
    <figure class="data" aria-label={label}>
      <figcaption>{label}</figcaption>
      <LongText text={typeof value === "string" ? value : visible(outline(value))} {...{ lines, sentences }} />
    </figure>
  );
}
