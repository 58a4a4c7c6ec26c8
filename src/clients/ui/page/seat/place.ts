import type { MapSeat } from "../../../../api/gen/rigmesh/v1/views.js";
import type { PageProps } from "../route.js";

/** What each part of a seat's page is given. */
export interface SeatProps extends PageProps {
  host: string;
  seat: string;
  /** Unset if its host's map is not known, or does not have it. */
  about: MapSeat | undefined;
}
