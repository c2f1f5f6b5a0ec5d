// Prints how many tokens (o200k) each argument's file has.

import { readFileSync } from "node:fs";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";

console.log(JSON.stringify(process.argv.slice(2).map((path) => countTokens(readFileSync(path, "utf8")))));
