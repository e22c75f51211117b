// Print how many vectors of a publication ajv judged, and those on which it disagrees.
// Usage: node verdicts.mjs TOOLS PUBLICATION VECTOR_FILE...

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

const [tools, publication, ...files] = process.argv.slice(2);
const require = createRequire(join(tools, "package.json"));
const ajv = new (require("ajv/dist/2020"))({ strict: true, code: { optimize: false } });
require("ajv-formats")(ajv);

const read = (path) => JSON.parse(readFileSync(join(publication, path), "utf8"));
const report = { accepted: 0, rejected: 0, disagreements: [] };
for (const file of files) {
  const { schema, vectors } = read(file);
  const validate = ajv.compile(read(schema));
  for (const vector of vectors) {
    const valid = validate(vector.value);
    report[valid ? "accepted" : "rejected"]++;
    if (valid !== vector.valid) report.disagreements.push({ file, ...vector });
  }
}
console.log(JSON.stringify(report));
