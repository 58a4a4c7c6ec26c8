import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Attachment } from "../../../../api/gen/rigmesh/v1/attachments.js";
import { imageType, type Refusal, withParams } from "../../protocol.js";
import { bytes } from "../format.js";
import { Failure, Panel } from "../parts.js";

/** A larger image is only offered for download. */
const MOST_INLINE_BYTES = 20 * 2 ** 20;

/** A browser would save a refusal as if it were the file. */
async function refusalOf(address: string): Promise<Refusal | undefined> {
  const response = await fetch(address).catch(() => undefined);
  if (!response) return { message: "The dashboard did not answer.", hint: "Check that `rig ui` is running." };
  return response.ok ? void response.body?.cancel() : response.json();
}

function File({ file: { name, size, sha256 }, host }: { file: Attachment; host: string }): JSX.Element {
  const [refusal, setRefusal] = useState<Refusal>();
  const [broken, setBroken] = useState(false);
  const address = withParams("file", { host, sha256, name, size: String(size) });
  async function download(event: Event): Promise<void> {
    event.preventDefault();
    const refused = await refusalOf(address);
    setRefusal(refused);
    if (!refused) Object.assign(document.createElement("a"), { href: address, download: name }).click();
  }
  async function failed(): Promise<void> {
    setBroken(true);
    setRefusal(await refusalOf(address));
  }
  return (
    <li>
      <header>
        <a class="link" href={address} download={name} onClick={download}>
          {name}
        </a>
        <span class="faint">{bytes(size)}</span>
      </header>
      {imageType(name) && size <= MOST_INLINE_BYTES && !broken && (
        <a href={address} target="_blank" rel="noreferrer">
          <img src={address} alt={name} loading="lazy" onError={failed} />
        </a>
      )}
      {refusal && <Failure {...refusal} />}
    </li>
  );
}

/** `version` changes with the item, whose files may have been on their way. */
export function Attachments({
  files,
  host,
  version,
}: {
  files: Attachment[];
  host: string;
  version: string;
}): JSX.Element {
  return (
    <Panel title="Attachments">
      <ul class="rows files" key={version}>
        {files.map((file) => (
          <File key={file.sha256 + file.name} file={file} host={host} />
        ))}
      </ul>
    </Panel>
  );
}
