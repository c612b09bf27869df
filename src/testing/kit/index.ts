export { type Reply, type Script, type ScriptedModel, scriptedModel } from "./scripted-model.ts";
