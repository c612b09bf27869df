// The console's one way to the server.
import {
  keepPreviousData,
  QueryCache,
  QueryClient,
  type UseMutationResult,
  type UseQueryResult,
  useMutation,
  useQuery,
} from "@tanstack/react-query";
import type { RawRouteName } from "../src/api/routes.ts";
import {
  createClient,
  KeelsonError,
  type ReplyOf,
  type RequestOf,
  type RouteName,
} from "../src/client/index.ts";
import { splitId } from "../src/values/run-id.ts";
import { stored } from "./stored.ts";

/** For what has no event stream, such as the inbox. A hidden tab does not poll. */
export const POLL_MS = 3000;

export const token = stored("token");
export const api = createClient({ url: ".", token: token.get });

export function codeOf(error: unknown): string | undefined {
  return error instanceof KeelsonError ? error.code : undefined;
}

export const cache: QueryClient = new QueryClient({
  queryCache: new QueryCache({
    onError(error, { queryKey }) {
      if (codeOf(error) === "unauthenticated" && queryKey[0] !== "me")
        void cache.resetQueries({ queryKey: ["me"] });
    },
  }),
  defaultOptions: {
    // A server on loopback is there even when the browser has no network.
    queries: {
      networkMode: "always",
      staleTime: 1000,
      retry: (failures, error) => failures < 1 && codeOf(error) === "server_unavailable",
    },
    mutations: { networkMode: "always" },
  },
});

interface Reading {
  everyMs?: number;
  enabled?: boolean;
  /** Shows the last reply while that of a changed request is on its way. */
  keep?: boolean;
  /** It is read once and never changes under the reader, since an answer is about what they saw. */
  pinned?: boolean;
}

export function useApi<Name extends Exclude<RouteName, RawRouteName>>(
  name: Name,
  request: RequestOf<Name>,
  { everyMs, enabled, keep, pinned }: Reading = {},
): UseQueryResult<ReplyOf<Name>> {
  const call = api[name] as (request: unknown, options: { signal: AbortSignal }) => Promise<ReplyOf<Name>>;
  return useQuery({
    queryKey: [name, request],
    queryFn: ({ signal }) => call(request, { signal }),
    enabled,
    refetchInterval: everyMs,
    placeholderData: keep ? keepPreviousData : undefined,
    ...(pinned && { staleTime: "static", gcTime: 0 }),
  });
}

/** Reads again all that is shown of a run. */
export function refreshRun(id: string): Promise<void> {
  const { run } = splitId(id);
  return cache.invalidateQueries({
    predicate: ({ queryKey: [name, request] }) =>
      name !== "artifact" && splitId(Object(request).id).run === run,
  });
}

/** Something that a person does. Whatever comes of it, the page is read again. */
export function useAction<Given, Result>(
  act: (given: Given) => Promise<Result>,
  then?: (result: Result, given: Given) => void,
): UseMutationResult<Result, Error, Given> {
  return useMutation({ mutationFn: act, onSuccess: then, onSettled: () => void cache.invalidateQueries() });
}

/** What the person who is signed in may do. The server decides; this only hides what it would refuse. */
export function permissions(): ReplyOf<"me">["may"] {
  return cache.getQueryData<ReplyOf<"me">>(["me"])?.may ?? { read: false, review: false, operate: false };
}
