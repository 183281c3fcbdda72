import js from "@eslint/js";
import globals from "globals";

const PARSE_HTML = ["innerHTML", "outerHTML", "insertAdjacentHTML", "srcdoc", "setHTMLUnsafe", "writeln"];

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-console": "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-new-func": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...PARSE_HTML.map((property) => ({ property, message: "Text from users and guests must stay text." })),
        { object: "document", property: "cookie", message: "A cookie would let other origins act for the user." },
      ],
    },
  },
];
