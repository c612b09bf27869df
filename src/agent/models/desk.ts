import type { CallSite, ModelDesk } from "../../executor/assignment.ts";
import { Settings } from "../../graph/settings.ts";
import type { MeteredModel, Model, ModelChoice, ModelSetting } from "../../ports/model.ts";
import type { Secrets } from "../../values/secrets.ts";
import type { Candidate } from "./candidates.ts";
import { meter, prepare } from "./metered.ts";
import { searchModels } from "./search-models.ts";
import { type Resolved, resolveModel } from "./spec.ts";

/** Turns the ways of naming a model into metered models, for one runtime. */
export class Desk implements ModelDesk {
  readonly forSearch = searchModels;
  readonly #secrets: Secrets;
  readonly #specs = new Map<string, Resolved>();
  #usual?: Candidate[];

  private constructor(secrets: Secrets) {
    this.#secrets = secrets;
  }

  /** Fails at once if the runtime's own model is misspelled or has no key. */
  static async open(choice: ModelChoice | undefined, secrets: Secrets): Promise<Desk> {
    const desk = new Desk(secrets);
    if (choice !== undefined) desk.#usual = await desk.#candidates(choice);
    return desk;
  }

  usual(site: CallSite): MeteredModel | undefined {
    return this.#usual && meter(this.#usual, site);
  }

  async other(choice: ModelChoice, site: CallSite): Promise<MeteredModel> {
    const model = meter(await this.#candidates(choice), site);
    await prepare(model, site.context);
    return model;
  }

  async #candidates(choice: ModelChoice): Promise<Candidate[]> {
    const settings: Settings = new Settings("The model", "invalid_option");
    const list: readonly ModelSetting[] = Array.isArray(choice) ? choice : [choice];
    if (list.length === 0) settings.refuse("a list of models cannot be empty.");
    const candidates: Candidate[] = [];
    for (const each of list) {
      const setting =
        typeof each === "object" && each !== null && !("specificationVersion" in each)
          ? each
          : { model: each };
      settings.only(setting, ["model", "price", "rateLimit"], "a model's settings");
      const { price, rateLimit = {} } = setting as Omit<Candidate, "model">;
      if (price && ![price.input, price.output, ...Object.values(price)].every((usd) => usd >= 0)) {
        settings.refuse("a price needs input and output, in dollars for a million tokens.");
      }
      settings.rateLimit(rateLimit);
      candidates.push({ ...(await this.#resolve(setting.model, settings)), price, rateLimit });
    }
    return candidates;
  }

  async #resolve(model: Model | string, settings: Settings): Promise<Candidate> {
    if (typeof model !== "string") {
      const version = model?.specificationVersion;
      if (version === "v3" || version === "v4") return { model };
      return settings.refuse(
        `it must be a V3 or V4 language model, from AI SDK 6 or later; its version is ${version}.`,
      );
    }
    const resolved = this.#specs.get(model) ?? (await resolveModel(model));
    this.#specs.set(model, resolved);
    for (const [name, key] of Object.entries(resolved.secrets)) this.#secrets.add(name, key);
    return resolved;
  }
}
