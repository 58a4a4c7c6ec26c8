import type { JSX } from "preact";
import type { Choice } from "../../../../api/gen/rigmesh/v1/alerts.js";
import type { AlertLine } from "../../protocol.js";
import { useActing } from "../acting/acting.js";
import { Button, Controls, Field } from "../acting/action.js";
import { useDraft } from "../acting/drafts.js";
import { inWrittenOrder } from "../bidi.js";
import { LongText } from "../data.js";
import { useHost } from "../mesh.js";
import { Age, LastKnown, Who } from "../parts.js";
import { href } from "../route.js";
import { SEAT_LIST } from "../seat-names.js";

/** A code that is not here is shown as it is. */
const LABELS: Record<string, string> = {
  "seat.asking": "Needs input",
  "seat.exited": "Seat died",
  "seat.stalled": "Stalled",
  "seat.limited": "Usage limit",
  "seat.signed_out": "Signed out",
  "item.question": "Question",
  "item.stuck": "Stuck",
  "item.orphaned": "No owner",
  "step.waiting": "Run waits",
  "run.failed": "Run failed",
  "budget.reached": "Budget reached",
  "schedule.failed": "Schedule failed",
  "trigger.failed": "Webhook failed",
  "notifier.failed": "Notifier failed",
  "merge.waiting": "Merge waits",
  "attachment.no_room": "Disk full",
  "guard.tripped": "Messages held",
  "host.down": "Host down",
  "host.cloned": "Host cloned",
  mail: "Message",
};
const TONES: Record<string, string> = { critical: "bad", warning: "warn" };
/** Choices that pass on a reason, if one is given. Only a refusal has a field for that alone. */
const REFUSALS = ["deny", "decline"];
const TAKE_A_REASON = [...REFUSALS, "approve"];
/** Choices that end work for good. */
const CONFIRMED = ["cancel", "discard", "refuse", "reset"];

/** The page of what the alert is about. */
function pageOf({ kind, host, subject }: AlertLine): string | undefined {
  if (kind === "seat") return href("seat", { host, seat: subject });
  if (kind === "item") return href("item", { host, id: subject });
  const [id, step] = subject.split("/");
  return kind === "step" ? href("run", { host, id, step }) : undefined;
}

function Choices({ alert, page }: { alert: AlertLine; page: string | undefined }): JSX.Element {
  const { id, host, version, choices, from } = alert;
  const acting = useActing();
  const asking = choices.find(({ needsText }) => needsText);
  const typedFor = asking ?? choices.find((choice) => REFUSALS.includes(choice.id));
  const draft = useDraft(
    `alert ${id}`,
    choices.some(({ secret }) => secret),
  );
  const takesText = (choice: Choice): boolean => choice.needsText || TAKE_A_REASON.includes(choice.id);
  return (
    <Controls acting={acting}>
      {typedFor && (
        <Field
          draft={draft}
          label={asking?.label ?? "Reason"}
          placeholder={asking?.label ?? `A reason, to go with “${typedFor.label}”`}
          list={asking?.id === "reassign" ? SEAT_LIST : undefined}
        />
      )}
      {choices.map((choice, index) => (
        <Button
          key={choice.id}
          acting={acting}
          // Dismissing, unlike answering, needs no `manage` on another host.
          action={choice.id === "dismiss" ? "dismiss" : "answer"}
          params={{ host, id, choice: choice.id, text: takesText(choice) ? draft.value : undefined }}
          seen={{ subject: id, version }}
          drafts={[draft]}
          leavesText={!takesText(choice)}
          done={`${choice.label}: done.`}
          confirm={CONFIRMED.includes(choice.id) ? `${choice.label}? (${alert.summary || from})` : undefined}
          primary={index === 0 && choice.id !== "dismiss"}
          submits={choice === typedFor}
          needsText={choice.needsText}
        >
          {choice.label}
        </Button>
      ))}
      {page && (
        <a class="button" href={page}>
          Open
        </a>
      )}
      {(alert.kind === "host" || choices.length === 0) && <code>{inWrittenOrder(alert.action)}</code>}
    </Controls>
  );
}

const PROSE_LINES = 12;
const CODE_LINES = 60;
/** Where a diff begins: at its `--stat`, if it has one. */
const DIFF_START = /^(diff --git |--- .*\n\+\+\+ | \S.* \| +(\d|Bin ))/m;

/** A diff at its end is drawn as one, and folded by itself. */
function Prose({ text, lines }: { text: string; lines: number | undefined }): JSX.Element {
  const start = DIFF_START.exec(text)?.index ?? text.length;
  const [words, diff] = [text.slice(0, start).trimEnd(), text.slice(start)];
  return (
    <>
      {words && <LongText prose text={words} lines={lines ?? PROSE_LINES} />}
      {diff && <LongText diff text={diff} lines={lines ?? CODE_LINES} />}
    </>
  );
}

/** A prompt's summary, less the question or command that it quotes from the detail below it. */
function leadIn(summary: string, detail: string): string {
  const [, lead, quoted = ""] = /^(.*?:) (.*?)…?$/.exec(summary) ?? [];
  return lead && detail.replace(/\s+/g, " ").includes(quoted) ? lead : summary;
}

interface CardProps {
  alert: AlertLine;
  /** It is on the page of what it is about. */
  inPlace?: boolean;
  /** How many lines of it are shown at first. */
  lines?: number;
}

export function AlertCard({ alert, inPlace, lines }: CardProps): JSX.Element {
  const { id, host, code, kind, severity, at, from, summary, detail, body } = alert;
  const isPrompt = code === "seat.asking";
  const lead = isPrompt ? leadIn(summary, detail) : body;
  const rest = isPrompt || !body.includes(detail) ? detail : "";
  const stale = useHost(host)?.down;
  return (
    <li class={`need ${TONES[severity] ?? "busy"}`}>
      <header>
        <a href={href("alert", { host, id })} title="This alert alone">
          <strong class="dotted">{LABELS[code] ?? (code || kind)}</strong>
        </a>
        <Who triple={from} />
        {stale && <LastKnown />}
        <Age at={at} suffix="" />
      </header>
      {(isPrompt || !rest.includes(lead)) && <Prose text={lead} lines={lines} />}
      {rest && !isPrompt && <Prose text={rest} lines={lines} />}
      {rest && isPrompt && <LongText text={rest} diff={/^(@@|\+\+\+) /m.test(rest)} lines={lines ?? CODE_LINES} />}
      <Choices alert={alert} page={inPlace ? undefined : pageOf(alert)} />
    </li>
  );
}
