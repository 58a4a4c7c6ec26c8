import type { DigestSection } from "../../api/client/digest.js";
import type { DigestPart } from "../../api/gen/rigmesh/v1/digest.js";
import type { Database } from "../../platform/store/database.js";

/** Of each part. */
export const MOST_LINES = 10;

export interface Part extends DigestPart {
  section: DigestSection;
}

/** Says what one feature did on `host` from `since` on. Its time must not grow with the host's history. */
export type DigestSource = (db: Database, since: number, host: string) => Promise<Part[]>;
