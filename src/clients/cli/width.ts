import { stringWidth } from "./libraries.cjs";

const ASCII = /^[ -~]*$/;

/** In a terminal's columns. */
export function widthOf(text: string): number {
  return ASCII.test(text) ? text.length : stringWidth()(text);
}

/** Ends text that is too wide with `…`, between two whole characters. */
export function cutToWidth(text: string, room: number): string {
  if (room === Number.POSITIVE_INFINITY || widthOf(text) <= room) return text;
  if (ASCII.test(text)) return `${text.slice(0, room - 1)}…`;
  let kept = "";
  let used = 0;
  for (const { segment } of new Intl.Segmenter().segment(text)) {
    used += widthOf(segment);
    if (used >= room) break;
    kept += segment;
  }
  return `${kept}…`;
}
