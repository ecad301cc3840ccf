"use strict";

const js = require("@eslint/js");
const globals = require("globals");

const rules = {
    ...js.configs.recommended.rules,
    eqeqeq: "error",
    "no-eval": "error",
    "no-implied-eval": "error",
    "no-shadow": "error",
    "no-var": "error",
    "prefer-const": "error",
    "max-len": ["error", { code: 100 }],
};

// Names come from traced programs, so nothing may reach the page as markup.
const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
    property,
    message: "Use textContent.",
}));

module.exports = [
    { ignores: ["**/node_modules/", "build*/"] },
    {
        files: ["tests/**/*.js", "tools/**/*.js"],
        languageOptions: { sourceType: "commonjs", globals: globals.node },
        rules,
    },
    {
        files: ["user/**/*.js"],
        languageOptions: { sourceType: "module", globals: globals.browser },
        rules: { ...rules, "no-restricted-properties": ["error", ...markup] },
    },
];
