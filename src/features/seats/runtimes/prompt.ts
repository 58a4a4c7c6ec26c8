import type { Choice } from "../../../api/gen/rigmesh/v1/alerts.js";

/** Something that a seat's program asks of a person. It becomes a `seat.asking` alert. */
export interface Prompt {
  /** The same for as long as this one prompt stands, also for the next node. Printable ASCII. */
  id: string;
  /** One line that says what is asked. */
  summary: string;
  detail: string;
  choices: Choice[];
  /** Resolves to false, having sent nothing, if the prompt has gone. It does not wait for deliveries. */
  answer(choice: string, text: string | undefined): Promise<boolean>;
}

/** The choice that types a line at a question. `rig send --raw` stands for it. */
export const TYPE_ANSWER = "answer";
