import { createRequire } from "node:module";
import type * as Activities from "@temporalio/activity";
import type * as Clients from "@temporalio/client";
import type * as Workers from "@temporalio/worker";

// A bundler would lift an import to the top of a user's program, which then could not start without this optional SDK.
const load = (name: string): unknown => createRequire(import.meta.url)(`@temporalio/${name}`);

export const { Context } = load("activity") as typeof Activities;
export const {
  ActivityNotFoundError,
  Client,
  isGrpcServiceError,
  WorkflowExecutionAlreadyStartedError,
  WorkflowNotFoundError,
} = load("client") as typeof Clients;
export const {
  bundleWorkflowCode,
  DefaultLogger,
  makeTelemetryFilterString,
  NativeConnection,
  Runtime,
  Worker,
} = load("worker") as typeof Workers;

export type Client = Clients.Client;
export type NativeConnection = Workers.NativeConnection;
export type WorkerOptions = Workers.WorkerOptions;
