import { readdirSync, readFileSync } from "node:fs";
import { packagePath } from "../../src/base/programs.js";

const FENCE = /^```(\w*)\n(.*?)^```$/gms;
const paths = readdirSync(packagePath("docs")).flatMap((file) => (file.endsWith(".md") ? `docs/${file}` : []));

export const PAGES = ["README.md", "CHANGELOG.md", ...paths].map((path) => {
  const text = readFileSync(packagePath(path), "utf8");
  const blocks = [...text.matchAll(FENCE)].map(([, language, code]) => ({ language, code }));
  const shell = blocks.filter(({ language }) => language === "sh").map(({ code }) => code.replaceAll("\\\n", ""));
  return { path, blocks, prose: text.replace(FENCE, ""), lines: shell.flatMap((code) => code.trim().split("\n")) };
});
