/** A language model from any AI SDK provider package, version 6 or later. */
export interface Model {
  readonly specificationVersion: "v3" | "v4";
  readonly provider: string;
  readonly modelId: string;
  doGenerate(options: never): PromiseLike<unknown>;
}
