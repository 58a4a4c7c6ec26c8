import type { JSX } from "preact";
import type { FileDiff } from "../../../api/gen/rigmesh/v1/commits.js";
import type { Params } from "../protocol.js";
import { inWrittenOrder } from "./bidi.js";
import { LongText } from "./data.js";
import { plural } from "./format.js";
import { useView } from "./live.js";
import { Empty, Panel } from "./parts.js";

/** The files after these are folded at first. */
const MOST_OPEN = 20;

function Lines({ added, removed }: { added: number; removed: number }): JSX.Element {
  return (
    <span class="lines">
      <span class="good">+{added.toLocaleString()}</span> <span class="bad">−{removed.toLocaleString()}</span>
    </span>
  );
}

function File({ file, open }: { file: FileDiff; open: boolean }): JSX.Element {
  const { path, oldPath, status, binary, patch } = file;
  // The lines that name the file say nothing that its heading does not.
  const text = patch?.replace(/^[^@]*?(?=^@@)/ms, (head) => head.replace(/^(diff --git|index|---|\+\+\+) .*\n/gm, ""));
  return (
    <details open={open}>
      <summary>
        <code>{inWrittenOrder(oldPath === undefined ? path : `${oldPath} → ${path}`)}</code> {status}{" "}
        {binary ? "(binary)" : <Lines {...file} />}
      </summary>
      {text === undefined ? (
        <p class="reason">It is too large to show. Use git in the repository.</p>
      ) : (
        <LongText diff text={text.trimEnd()} lines={400} />
      )}
    </details>
  );
}

/** `target` is an item with its `commit`, or a seat. */
export function Changes({ host, target, commit }: Params): JSX.Element {
  const reading = useView("diff", { host, target, commit });
  const { files = [], filesLeftOut = 0, added = 0, removed = 0 } = reading.value ?? {};
  const aside = reading.value && (
    <span class="faint">
      {commit && <code>{commit.slice(0, 10)}</code>} {plural(files.length + filesLeftOut, "file")}{" "}
      <Lines {...{ added, removed }} />
    </span>
  );
  return (
    <Panel title="Changes" reading={reading} aside={aside}>
      {reading.value && files.length === 0 && <Empty title="Nothing has changed" />}
      <ul class="rows">
        {files.map((file, index) => (
          <li key={file.path}>
            <File file={file} open={index < MOST_OPEN} />
          </li>
        ))}
      </ul>
      {filesLeftOut > 0 && <p class="more">Not listed: {plural(filesLeftOut, "more file")}.</p>}
    </Panel>
  );
}
