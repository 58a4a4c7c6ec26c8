import type { JSX } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { PRIORITIES, TIERS } from "../../../../api/vocabulary.js";
import { useActing } from "../acting/acting.js";
import { Button, Controls, Field } from "../acting/action.js";
import { useDraft, useSetting } from "../acting/drafts.js";
import { randomHex } from "../acting/notices.js";
import { Stored } from "../acting/stored.js";
import { bytes } from "../format.js";
import { Panel } from "../parts.js";
import { href, type PageProps } from "../route.js";
import { SEAT_LIST, tripleOf } from "../seat-names.js";

function mintItemId(): string {
  return `qitem-${new Date().toISOString().replace(/\D/g, "").slice(0, 14)}-${randomHex(6)}`;
}

function Select({
  label,
  setting,
  options,
}: {
  label: string;
  setting: Stored<string>;
  options: readonly string[];
}): JSX.Element {
  return (
    <select aria-label={label} value={setting.value} onChange={({ currentTarget }) => setting.set(currentTarget.value)}>
      <option value="">{label}</option>
      {options.map((option) => (
        <option key={option}>{option}</option>
      ))}
    </select>
  );
}

/** They outlast a visit to another page, though not a reload. */
const chosenFiles = new Stored<File[]>(undefined, []);

function FileChooser({ files }: { files: File[] }): JSX.Element {
  function add({ currentTarget: input }: { currentTarget: HTMLInputElement }): void {
    chosenFiles.set([...files, ...(input.files ?? [])]);
    input.value = "";
  }
  return (
    <div class="actions uploads">
      <label class="button">
        Attach files
        <input type="file" multiple onChange={add} />
      </label>
      {files.map((file, index) => (
        <button
          key={index}
          type="button"
          aria-label={`Remove ${file.name}`}
          onClick={({ detail }) => detail < 2 && chosenFiles.set(files.filter((other) => other !== file))}
        >
          {file.name} <span class="faint">{bytes(file.size)}</span> ✕
        </button>
      ))}
    </div>
  );
}

export function NewItemPage({ hosts, route }: PageProps): JSX.Element {
  const acting = useActing();
  const [to, summary, body] = [useDraft("new to"), useDraft("new summary"), useDraft("new body")];
  const [tags, after, notBefore] = [useDraft("new tags"), useDraft("new after"), useDraft("new not before")];
  const [priority, tier] = [useSetting("new priority"), useSetting("new tier")];
  const files = chosenFiles.use();
  useLayoutEffect(() => void (route.params.to && to.set(route.params.to)), [route.params.to]);
  const list = (typed: string): string =>
    typed
      .split(/[\s,]+/)
      .filter(Boolean)
      .join();
  const destination = tripleOf(hosts, to.value);
  const self = hosts[0]?.id;
  return (
    <div class="narrow">
      <Panel title="New item">
        <div class="padded">
          <Controls acting={acting}>
            <Field draft={to} label="To seat" list={SEAT_LIST} />
            <Field draft={summary} label="Summary" placeholder="A summary of one line" rows={0} optional />
            <Field draft={body} label="What to do" placeholder="What to do, and how to tell that it is done" rows={7} />
            <FileChooser files={files} />
            <details>
              <summary>More</summary>
              <div class="actions">
                <Field draft={tags} label="Tags" rows={0} optional />
                <Field draft={after} label="After these items" rows={0} optional />
                <Field draft={notBefore} label="Not before" placeholder="Not before, such as 2h" rows={0} optional />
              </div>
            </details>
            <Select label="Priority" setting={priority} options={PRIORITIES} />
            <Select label="Deadline tier" setting={tier} options={TIERS} />
            <Button
              primary
              needsText
              acting={acting}
              action="queue.create"
              params={{
                ...{
                  destination,
                  summary: summary.value,
                  body: body.value,
                  priority: priority.value,
                  tier: tier.value,
                },
                ...{ tags: list(tags.value), after: list(after.value), notBefore: notBefore.value.trim() },
              }}
              drafts={[to, summary, body, tags, after, notBefore]}
              files={files}
              mint={mintItemId}
              done={(_, id) => ({ host: self, id, wanted: "arrival", what: "Your new item" })}
              onDone={({ made }) => {
                for (const setting of [priority, tier]) setting.set("");
                chosenFiles.set(chosenFiles.value.filter((file) => !files.includes(file)));
                if (location.hash.startsWith(href("new"))) location.assign(href("item", { host: self, id: made }));
              }}
            >
              Create item
            </Button>
          </Controls>
        </div>
      </Panel>
    </div>
  );
}
