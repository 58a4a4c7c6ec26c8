import type { JSX } from "preact";
import type { Gap } from "../../../api/client/digest.js";
import { useHost } from "./mesh.js";
import { Age } from "./parts.js";

function Missing({ host: id, message }: Pick<Gap, "host" | "message">): JSX.Element {
  const host = useHost(id);
  const lastSeen = host?.down && host.link?.lastSeen;
  return (
    <p class="notice warn" role="status">
      <strong>Nothing from {host?.name ?? id} is counted here.</strong>
      {message} {lastSeen && <Age at={lastSeen} suffix=" since it was last seen." />}
    </p>
  );
}

/** Names the hosts that a sum leaves out. */
export function Gaps({ gaps = [] }: { gaps: Array<Pick<Gap, "host" | "message">> | undefined }): JSX.Element {
  return (
    <>
      {gaps.map(({ host, message }) => (
        <Missing key={host} host={host} message={message} />
      ))}
    </>
  );
}
