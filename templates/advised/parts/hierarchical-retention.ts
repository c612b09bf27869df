import { hierarchicalRetention } from "keelson/patterns";
import { type Stage, stage } from "../item.ts";

export const memory = hierarchicalRetention("facts");

export default (): Stage =>
  stage(
    memory.remember,
    ({ id, text }) => ({ scope: { user: id }, key: "last request", value: text.slice(0, 4000) }),
    () => "the request is remembered",
  );
