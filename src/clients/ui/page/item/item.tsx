import type { JSX } from "preact";
import type { QueueItem } from "../../../../api/client/items.js";
import type { Transition } from "../../../../api/gen/rigmesh/v1/queue.js";
import { isOpen } from "../../../../api/vocabulary.js";
import type { ItemDetail } from "../../protocol.js";
import { AlertsAbout } from "../alerts/needs.js";
import { Changes } from "../changes.js";
import { Data, LongText } from "../data.js";
import { words } from "../format.js";
import { useView } from "../live.js";
import type { Host } from "../mesh.js";
import { Age, Badge, Facts, Failure, LastKnown, Panel, SeatName, Trouble, Who } from "../parts.js";
import { href, type PageProps } from "../route.js";
import { Attachments } from "./attachments.js";
import { Chain } from "./chain.js";
import { ItemControls } from "./controls.js";

const time = (at: string | undefined): string | undefined => at && new Date(at).toLocaleString();

function ItemFacts({ item }: { item: QueueItem }): JSX.Element {
  const { host, blockedOn, progress, taskId } = item;
  const itemLink = (id: string): JSX.Element => (
    <a key={id} class="line" href={href("item", { host, id })}>
      {id}
    </a>
  );
  const blockerIsItem = blockedOn && !/[@ ]|^external:/.test(blockedOn);
  const source = item.sourceSession.split("@").at(-1);
  return (
    <Facts
      facts={{
        Progress: progress && (
          <>
            <Badge state={progress.state} /> {progress.reason}
            {progress.until && `, until ${time(progress.until)}`}
          </>
        ),
        To: <Who triple={`${item.claimedBy ?? item.destinationSession}@${host}`} />,
        From: <Who triple={item.sourceSession} />,
        Priority: item.priority,
        "Blocked on": blockerIsItem ? itemLink(blockedOn) : blockedOn,
        After: item.after.length > 0 && item.after.map(itemLink),
        "Not before": time(item.notBefore),
        Due: time(item.closureRequiredAt),
        Expires: time(item.expiresAt),
        Tags: item.tags.join(", "),
        Task: taskId?.startsWith("run-") ? <a href={href("run", { host: source, id: taskId })}>{taskId}</a> : taskId,
        Id: <code>{item.qitemId}</code>,
      }}
    />
  );
}

function History({ history }: { history: Transition[] }): JSX.Element {
  return (
    <Panel title="History">
      <ol class="rows">
        {history.map(({ ts, state, actorSession, note, closureReason, closureTarget }, index) => (
          <li key={index}>
            <header>
              <Badge state={state} />
              <Who triple={actorSession} />
              <Age at={ts} />
            </header>
            {closureReason && (
              <p class="reason">
                {words(closureReason)} {closureTarget && <SeatName triple={closureTarget} />}
              </p>
            )}
            {note && <LongText prose text={note} />}
          </li>
        ))}
      </ol>
    </Panel>
  );
}

function Item({ hosts, detail, stale }: { hosts: Host[]; detail: ItemDetail; stale: boolean }): JSX.Element {
  const { item, history, chain } = detail;
  const seen = { subject: item.qitemId, version: String(history.length) };
  return (
    <>
      <header class="heading">
        <h1>{item.summary ?? item.qitemId}</h1>
        <Badge state={item.state} />
        {stale && <LastKnown />}
      </header>
      <ItemFacts item={item} />
      <div class="split">
        <div class="stack">
          <AlertsAbout host={item.host} id={item.qitemId} />
          {chain.length > 1 && <Chain chain={chain} current={item.qitemId} />}
          <Panel title="Work">
            <Data label="Body" value={item.body} sentences />
            {item.result !== undefined && <Data label="Result" value={item.result} />}
            {item.resultSchema !== undefined && <Data label="Its result must fit" value={item.resultSchema} />}
          </Panel>
          {item.change && (
            <Changes host={detail.readFrom ?? hosts[0]?.id} target={item.qitemId} commit={item.change.commit} />
          )}
          {item.attachments.length > 0 && (
            <Attachments files={item.attachments} host={item.host} version={item.tsUpdated} />
          )}
        </div>
        <div class="stack">
          {isOpen(item.state) && <ItemControls hosts={hosts} item={item} seen={seen} />}
          <History history={history} />
        </div>
      </div>
    </>
  );
}

export function ItemPage({ hosts, route }: PageProps): JSX.Element {
  const { host, id } = route.params;
  const reading = useView("item", { host, id });
  const detail = reading.value;
  const home = hosts.find((each) => each.id === detail?.item.host);
  const isCopy = detail !== undefined && (detail.readFrom ?? hosts[0]?.id) !== detail.item.host;
  // A copy is as good as the item while their link is up.
  const away = isCopy && (home?.down || host === detail.item.host);
  return (
    <div class="stack" key={`${host} ${id}`}>
      <Trouble reading={reading} />
      {away && !reading.error && (
        <Failure
          message={`${home?.name ?? detail.item.host} does not answer.`}
          hint="This is the last known state, from a copy."
        />
      )}
      {detail && <Item hosts={hosts} detail={detail} stale={away || reading.error !== undefined} />}
    </div>
  );
}
