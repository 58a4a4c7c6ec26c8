import type { JSX } from "preact";
import { isOpen } from "../../../api/vocabulary.js";
import type { ChainLink } from "../protocol.js";
import { Action } from "./action.js";
import { tone, words } from "./format.js";
import { useView } from "./live.js";
import { Age, Badge, Data, Facts, Panel, SeatName, Trouble, Who } from "./parts.js";
import { href, type Route } from "./route.js";

function Chain({ chain, current }: { chain: ChainLink[]; current: string }): JSX.Element {
  return (
    <Panel title="Handoff chain">
      <ol class="chain">
        {chain.map(({ id, item }) => (
          <li key={id}>
            {item ? (
              <a
                class={`tile ${tone(item.state)}`}
                href={href("item", { host: item.host, id })}
                aria-current={id === current}
              >
                <b>
                  <SeatName triple={`${item.destinationSession}@${item.host}`} />
                </b>
                <small>
                  {words(item.state)} · <Age at={item.tsUpdated} />
                </small>
              </a>
            ) : (
              <span class="tile plain">
                <b>{id}</b>
                <small>its host does not answer</small>
              </span>
            )}
          </li>
        ))}
      </ol>
    </Panel>
  );
}

export function ItemPage({ route }: { route: Route }): JSX.Element {
  const { host, id } = route.params;
  const reading = useView("item", { host, id });
  if (!reading.value) return <Trouble reading={reading} />;
  const { item, history, chain } = reading.value;
  const params = { host, id };
  const time = (at: string | undefined): string | undefined => at && new Date(at).toLocaleString();
  return (
    <div class="stack" key={id}>
      <header class="heading">
        <h1>{item.summary ?? item.qitemId}</h1>
        <Badge state={item.state} />
        {isOpen(item.state) && (
          <div class="actions">
            {item.state === "blocked" && (
              <Action primary action="queue.resolve" field="decision" params={params} ask="Your decision">
                Decide
              </Action>
            )}
            {item.destinationSession === "human@host" && item.state !== "blocked" ? (
              <Action primary action="answer" params={{ ...params, choice: "answer" }} ask="Your answer">
                Answer
              </Action>
            ) : (
              <Action action="queue.done" params={params}>
                Mark done
              </Action>
            )}
            <Action action="queue.cancel" params={params} confirm="Cancel this item?">
              Cancel item
            </Action>
          </div>
        )}
      </header>
      <Facts
        facts={{
          To: <Who triple={`${item.claimedBy ?? item.destinationSession}@${item.host}`} />,
          From: <Who triple={item.sourceSession} />,
          Priority: item.priority,
          "Blocked on": item.blockedOn,
          Due: time(item.closureRequiredAt),
          Expires: time(item.expiresAt),
          Tags: item.tags.join(", "),
          Id: <code>{item.qitemId}</code>,
        }}
      />
      <Trouble reading={reading} />
      {chain.length > 1 && <Chain chain={chain} current={item.qitemId} />}
      <div class="split">
        <Panel title="Work">
          <Data label="Body" value={item.body} />
          {item.result !== undefined && <Data label="Result" value={item.result} />}
          {item.attachments.length > 0 && (
            <Data label="Attachments" value={item.attachments.map(({ path }) => path).join("\n")} />
          )}
        </Panel>
        <Panel title="History">
          <ol class="rows">
            {history.map(({ ts, verb, state, actorSession, note, closureReason, closureTarget }) => (
              <li key={ts + verb}>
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
                {note && <p class="text">{note}</p>}
              </li>
            ))}
          </ol>
        </Panel>
      </div>
    </div>
  );
}
