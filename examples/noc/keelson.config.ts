import { defineConfig } from "keelson";
import { options } from "./workflow.ts";

export default defineConfig(options);
