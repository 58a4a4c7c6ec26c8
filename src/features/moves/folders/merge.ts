/** One path as `MODE ID`, in a checkout's files or in its index. */
export interface Versions {
  ours: string;
  ourHead: string;
  theirs: string;
  theirHead: string;
  /** In the last snapshot that both folders had, if there is one. */
  base: string | undefined;
  /** In the commit that will be HEAD: the later of the two. */
  head: string;
}

/**
 * What a path becomes when another folder's state arrives; nothing if that would lose a change made on either side.
 * What is uncommitted here and equal to `base` went with an earlier move, so the other side has had the last word on it.
 */
export function mergePath({ ours, ourHead, theirs, theirHead, base, head }: Versions): string | undefined {
  const theirsIsNew = theirs !== theirHead && theirs !== base;
  const oursIsNew = ours !== ourHead && ours !== base;
  if (theirsIsNew) {
    if (theirs === ours) return ours;
    const committedHere = head !== theirHead && head !== theirs && head !== base;
    return committedHere || (oursIsNew && theirs !== ourHead) ? undefined : oursIsNew ? ours : theirs;
  }
  if (oursIsNew) return head === ourHead || head === ours || head === base ? ours : undefined;
  // Uncommitted on both sides since the last move, or here since discarded or committed.
  if (theirs !== theirHead) return ours === ourHead ? head : ours;
  return head;
}
