import type { Host } from "../../ports/host.ts";
import type { Artifact } from "../../values/artifact.ts";
import type { Site } from "../options.ts";
import { ArtifactFinder } from "../views/artifacts.ts";
import type { Handlers } from "./handler.ts";

const PIECE_BYTES = 2 ** 20;
/** Types that no browser runs. They stay harmless even when a page makes a `blob:` URL of one, which has no headers. */
const PASSIVE =
  /^(image\/(png|jpeg|gif|webp|avif)|(audio|video)\/(mpeg|mp4|ogg|wav|webm)|application\/json)$/;
const TEXTUAL = /^text\/|[/+](json|xml|javascript|yaml)$/;

function servedType(mediaType: string): string {
  const type = mediaType.split(";", 1)[0]?.trim().toLowerCase() ?? "";
  return PASSIVE.test(type)
    ? type
    : TEXTUAL.test(type)
      ? "text/plain; charset=utf-8"
      : "application/octet-stream";
}

/** From the first byte asked for, up to the one after the last. As RFC 9110 allows, anything but one range is ignored. */
function rangeIn(header: string | undefined, size: number): [start: number, end: number] | undefined {
  const [, first = "", last = ""] = /^bytes=(\d*)-(\d*)$/i.exec(header ?? "") ?? [];
  if (first === "") return last === "" ? undefined : [Math.max(0, size - Number(last)), size];
  if (last === "") return [Number(first), size];
  return Number(last) < Number(first) ? undefined : [Number(first), Math.min(size, Number(last) + 1)];
}

function bytesOf(host: Host, artifact: Artifact, start: number, end: number): ReadableStream<Uint8Array> {
  let offset = start;
  const pull = async (controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
    if (offset >= end) return controller.close();
    const length = Math.min(PIECE_BYTES, end - offset);
    const piece = await host.read(artifact, { offset, length });
    if (piece.length < length) throw new Error(`The artifact ${artifact.digest} is shorter than it says.`);
    offset += length;
    controller.enqueue(piece);
  };
  return new ReadableStream({ pull }, { highWaterMark: 0 });
}

export function artifact({ runtime }: Site): Handlers<"artifact"> {
  const finder = new ArtifactFinder(runtime);
  return {
    async artifact({ id, digest, range: header }) {
      const found = await finder.find(id, digest);
      const range = rangeIn(header, found.bytes);
      const [start, end] = range ?? [0, found.bytes];
      if (range && start >= end) {
        const error = {
          code: "invalid_input",
          message: `That range is outside the artifact's ${found.bytes} bytes.`,
        };
        return Response.json(
          { error },
          { status: 416, headers: { "Content-Range": `bytes */${found.bytes}` } },
        );
      }
      const headers = {
        "Content-Type": servedType(found.mediaType),
        "Content-Disposition": `attachment; filename="${digest.slice(0, 16)}"`,
        "Content-Length": String(end - start),
        "Accept-Ranges": "bytes",
        ...(range && { "Content-Range": `bytes ${start}-${end - 1}/${found.bytes}` }),
      };
      return new Response(bytesOf(runtime, found, start, end), { status: range ? 206 : 200, headers });
    },
  };
}
