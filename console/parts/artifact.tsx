import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useEffect, useState } from "react";
import type { Artifact } from "../../src/client/index.ts";
import { bytes } from "../format.ts";
import { api, useAction } from "../queries.ts";
import { Loaded, Problem } from "./states.tsx";
import { Code } from "./text.tsx";

const PAGE_BYTES = 16_000;
/** UTF-8 needs up to this many more bytes to finish a character. */
const OVERLAP = 3;
const MOST_PICTURE_BYTES = 20_000_000;
const PICTURE = /^image\/(png|jpeg|gif|webp|avif)/;
const TEXT = /^text\/|json|xml|yaml|javascript/;

interface Props {
  run: string;
  artifact: Artifact;
}

/** A character belongs to the page on which it starts. */
async function pageOf({ run, artifact }: Props, start: number): Promise<string> {
  if (artifact.bytes === 0) return "";
  const range = `bytes=${start}-${start + PAGE_BYTES + OVERLAP}`;
  const read = new Uint8Array(
    await (await api.artifact({ id: run, digest: artifact.digest, range })).arrayBuffer(),
  );
  const boundary = (at: number): number => {
    let end = at;
    while (end < at + OVERLAP && ((read[end] ?? 0) & 0xc0) === 0x80) end++;
    return end;
  };
  return new TextDecoder().decode(read.subarray(boundary(0), boundary(PAGE_BYTES)));
}

async function blobOf({ run, artifact }: Props): Promise<Blob> {
  return (await api.artifact({ id: run, digest: artifact.digest })).blob();
}

async function download(props: Props): Promise<void> {
  const href = URL.createObjectURL(await blobOf(props));
  Object.assign(document.createElement("a"), { href, download: props.artifact.digest.slice(0, 16) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function Picture(props: Props): ReactNode {
  const { digest } = props.artifact;
  const { data, error } = useQuery({
    queryKey: ["artifact", digest],
    queryFn: () => blobOf(props),
    staleTime: "static",
  });
  const [url, setUrl] = useState<string>();
  useEffect(() => {
    const made = data && URL.createObjectURL(data);
    setUrl(made);
    return () => void (made && URL.revokeObjectURL(made));
  }, [data]);
  return url ? (
    <img className="picture" src={url} alt={`The artifact ${digest.slice(0, 12)}`} />
  ) : (
    <Problem error={error} />
  );
}

/** Stored content of any size, read a page at a time. */
export function ArtifactView(props: Props): ReactNode {
  const { digest, bytes: size, mediaType, truncated } = props.artifact;
  const [start, setStart] = useState(0);
  const isText = TEXT.test(mediaType);
  const page = useQuery({
    queryKey: ["artifact", digest, start],
    queryFn: () => pageOf(props, start),
    staleTime: "static",
    enabled: isText,
  });
  const saving = useAction(download);
  const last = Math.floor((size - 1) / PAGE_BYTES) * PAGE_BYTES;
  const step = (label: string, to: number): ReactNode => (
    <button type="button" disabled={to < 0 || to > last || to === start} onClick={() => setStart(to)}>
      {label}
    </button>
  );
  return (
    <div className="artifact">
      {isText && <Loaded query={page}>{(text) => <Code text={text} />}</Loaded>}
      {PICTURE.test(mediaType) && size <= MOST_PICTURE_BYTES && <Picture {...props} />}
      <Problem error={saving.error} />
      <div className="pager small">
        <span className="muted">
          {isText && last > 0
            ? `${bytes(start)}–${bytes(Math.min(size, start + PAGE_BYTES))} of `
            : `${mediaType}, `}
          {bytes(size)}
          {truncated && ", cut at the budget"}
        </span>
        {isText && last > 0 && (
          <>
            {step("Previous", start - PAGE_BYTES)}
            {step("Next", start + PAGE_BYTES)}
            {step("End", last)}
          </>
        )}
        <button type="button" disabled={saving.isPending} onClick={() => saving.mutate(props)}>
          Download
        </button>
      </div>
    </div>
  );
}
