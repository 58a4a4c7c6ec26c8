import { AttachmentRpc } from "../../api/services.js";
import { type Route, route } from "../../platform/grpc/route.js";
import type { Mesh } from "../hosts/mesh.js";
import type { Seats } from "../seats/seats.js";
import type { Attachments } from "./attachments.js";
import { type Confinement, takeFiles } from "./take.js";

interface Dependencies {
  attachments: Attachments;
  seats: Seats;
  mesh: Mesh;
}

export function attachmentRoutes({ attachments, seats, mesh }: Dependencies): Route[] {
  const confine = (seat: string): Confinement => {
    const { cwd, pool } = seats.registry.requireSeat(seat).plan;
    return { folder: cwd, wasSent: (sha256) => attachments.wasSent(sha256, pool ? [seat, pool] : [seat]) };
  };
  return [
    route(AttachmentRpc.take, async ({ paths, directory, unattended, forHost }, { caller, signal }) => {
      const host = mesh.resolve(forHost ?? mesh.self.id);
      const confinement = unattended && caller.inSeat ? confine(caller.seat) : undefined;
      const files = await takeFiles(attachments.files, paths, confinement?.folder ?? directory, {
        confinement,
        signal,
      });
      if (host !== mesh.self.id) await attachments.lend(files, host);
      return { files };
    }),
  ];
}
