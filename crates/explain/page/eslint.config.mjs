import js from "@eslint/js";

export default [
  { ignores: ["vendor/"] },
  js.configs.recommended,
  { files: ["tests/*.mjs"], languageOptions: { globals: { process: "readonly", performance: "readonly", console: "readonly" } } },
  // The scripts are joined into one, so they share their top-level names. TypeScript checks those.
  {
    files: ["*.js"],
    languageOptions: { sourceType: "script" },
    rules: { "no-undef": "off", "no-unassigned-vars": "off", "no-unused-vars": ["error", { vars: "local" }] },
  },
];
