// package.json pins TypeScript to 6.0, the newest in typescript-eslint's peerDependencies.
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

export default defineConfig({ ignores: ["dist", "src/gen"] }, typescript.configs.strict, {
  files: ["src/**"],
  extends: [typescript.configs.recommendedTypeChecked],
  languageOptions: { parserOptions: { projectService: true } },
});
