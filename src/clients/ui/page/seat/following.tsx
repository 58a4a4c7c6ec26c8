import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Parent } from "../parts.js";

/** A box that stays scrolled to its end as its content grows, unless someone has scrolled back. */
export function Following({ kind, children }: Parent & { kind: string }): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  const atEnd = useRef(true);
  useLayoutEffect(() => {
    if (atEnd.current) box.current?.scrollTo({ top: box.current.scrollHeight });
  });
  return (
    <div
      class={`following ${kind}`}
      ref={box}
      onScroll={({ currentTarget: { scrollTop, clientHeight, scrollHeight } }) => {
        atEnd.current = scrollTop + clientHeight >= scrollHeight - 8;
      }}
    >
      {children}
    </div>
  );
}
