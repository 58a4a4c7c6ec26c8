import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { packagePath } from "../../src/base/programs.js";
import { PAGES } from "./pages.js";

const linksOf = ({ prose }) => [...prose.matchAll(/\]\((?!https?:)([^)\s]+)\)/g)].map(([, link]) => link);
const slug = (heading) =>
  heading
    .toLowerCase()
    .replace(/[^\w -]/g, "")
    .replaceAll(" ", "-");
const anchorsOf = ({ prose }) => [...prose.matchAll(/^#+ (.*)/gm)].map(([, heading]) => slug(heading));

test.each(PAGES)("the links of $path lead somewhere", (page) => {
  const isDead = (link) => {
    const [file, anchor] = link.split("#");
    const path = file ? join(dirname(page.path), file) : page.path;
    if (!existsSync(packagePath(path))) return true;
    return anchor && !anchorsOf(PAGES.find((each) => each.path === path)).includes(anchor);
  };
  expect(linksOf(page).filter(isDead)).toEqual([]);
});

test("the README links to every page", () => {
  const [readme, ...others] = PAGES;
  expect(others.map(({ path }) => path).filter((path) => !linksOf(readme).includes(path))).toEqual([]);
});
