import type { FolderSnapshot } from "../../../api/gen/rigmesh/v1/moves.js";
import { withScratchIndex } from "../../../platform/git/scratch-index.js";
import { readLineage } from "./lineage.js";
import { type Folder, onDisk, takeSnapshot } from "./snapshot.js";

/** The folder as it travels, with the names of the changes that stay. */
export async function giveFolder(folder: Folder, seat: string): Promise<{ snapshot: FolderSnapshot; left: string[] }> {
  const { left, ...snapshot } = await withScratchIndex(folder, (index) => takeSnapshot(folder, index));
  const lineage = await readLineage(folder);
  const [last] = lineage;
  const gone =
    last && (await folder.git.ask("diff-tree", "-r", "--name-only", "--diff-filter=D", last, snapshot.commit));
  const ignored: string[] = [];
  for (const path of gone ? gone.split("\n") : []) if ((await onDisk(folder, path)) === "file") ignored.push(path);
  return { snapshot: { ...snapshot, seat, lineage, ignored }, left };
}
