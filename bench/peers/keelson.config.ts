import { defineConfig, mailbox, workflow } from "keelson";
import { arrive } from "./deeds.js";

const probe = (name: string) =>
  mailbox({ workflow: workflow<number>(name).done(({ input }) => arrive(input)) });

export default defineConfig({
  mailboxes: Object.fromEntries(
    Array.from({ length: 8 }, (_, index) => [`box${index}`, probe(`box${index}`)]),
  ),
});
