import type { RouteName } from "../../api/addresses.ts";
import type { CheckedRequestOf, RawRouteName, ReplyOf, ROUTES } from "../../api/routes.ts";
import type { RunSummary } from "../../ports/host.ts";
import type { Caller } from "../access.ts";

/** What has been established by the time that a route's handler is called. */
export interface Call<Name extends RouteName> {
  http: Request;
  caller: (typeof ROUTES)[Name]["needs"] extends "anyone" ? undefined : Caller;
  /** The root run of the request's `id`, which the caller may see. */
  run: CheckedRequestOf<Name> extends { id: string } ? RunSummary : undefined;
}

export type Handlers<Names extends RouteName> = {
  [Name in Names]: (
    request: CheckedRequestOf<Name>,
    call: Call<Name>,
  ) => Promise<Name extends RawRouteName ? Response : ReplyOf<Name>>;
};
