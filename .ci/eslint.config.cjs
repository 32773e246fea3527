const { configs } = require("@eslint/js");

module.exports = [configs.recommended, { languageOptions: { globals: { console: "writable", process: "readonly" } } }];
