import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import type { IncomingMessage } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { RigError } from "../../api/errors.js";

export function hasUploads({ headers }: IncomingMessage): boolean {
  return headers["content-type"]?.startsWith("multipart/form-data") ?? false;
}

/** Gives `use` a form's `params`, and the paths of its files, which exist until it has ended. */
export async function withUploads<T>(
  { headers }: IncomingMessage,
  body: Buffer,
  use: (params: string, paths: string[]) => Promise<T>,
): Promise<T> {
  const form = await new Response(body, { headers: { "Content-Type": headers["content-type"] ?? "" } })
    .formData()
    .catch(() => Promise.reject(new RigError("invalid_argument", "The upload is damaged.", "Try again.")));
  const folder = await mkdtemp(join(tmpdir(), "rig-upload-"));
  try {
    const paths: string[] = [];
    for (const file of form.getAll("file").filter((each) => typeof each !== "string")) {
      // A folder each, since two may have one name.
      const own = join(folder, String(paths.length));
      const path = join(own, file.name.replace(/^\.{0,2}$|[/\0]/g, "_"));
      await mkdir(own);
      await writeFile(path, file.stream());
      paths.push(path);
    }
    return await use(String(form.get("params")), paths);
  } finally {
    await rm(folder, { recursive: true });
  }
}
