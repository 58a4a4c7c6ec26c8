const MARK = "OpenRig MANAGED BLOCK: ";
/**
 * A whole block, with the line break that `mergeBlocks` put before it. It never spans a second BEGIN, so one whose
 * END was deleted counts as the user's text and takes none of theirs with it.
 */
const BLOCK = new RegExp(
  `(\\r?\\n)?<!-- BEGIN ${MARK}(\\S+) -->(?:(?!<!-- BEGIN ${MARK})[^])*?<!-- END ${MARK}\\2 -->(\\r?\\n)?`,
  "g",
);

/**
 * `document` with exactly `blocks` (text by id) as the blocks of `rig`. Blocks that stay keep their place. Everything
 * else is kept to the byte, and removing the blocks gives back the document as it was.
 */
export function mergeBlocks(document: string, rig: string, blocks: ReadonlyMap<string, string>): string {
  const eol = document.includes("\r\n") ? "\r\n" : "\n";
  const prefix = `${rig}:`;
  const unplaced = new Map(blocks);
  const render = (id: string, text: string): string => {
    const body = text.replaceAll(MARK, "OpenRig managed block: ").replace(/[\r\n]+$/, "");
    const lines = [
      `<!-- BEGIN ${MARK}${prefix}${id} -->`,
      ...body.split(/\r?\n/),
      `<!-- END ${MARK}${prefix}${id} -->`,
    ];
    return lines.join(eol) + eol;
  };
  let merged = document.replace(BLOCK, (whole: string, before = "", fullId: string, _after, offset: number) => {
    if (!fullId.startsWith(prefix)) return whole;
    const id = fullId.slice(prefix.length);
    const text = unplaced.get(id);
    unplaced.delete(id);
    if (text !== undefined) return before + render(id, text);
    // Text on both sides must not run together.
    const following = document.slice(offset + whole.length, offset + whole.length + 1);
    return /[^\r\n]/.test(following) ? before : "";
  });
  for (const [id, text] of unplaced) merged += (merged ? eol : "") + render(id, text);
  return merged;
}
