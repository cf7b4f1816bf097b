// The viewer in headless Chromium. THALWEG names the program, and CHROMIUM the browser.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const ROOT = resolve("../../..");
const FIXTURES = join(ROOT, "crates/thalweg/tests/fixtures");
const TRANSLATOR = join(ROOT, "../shared/conformance/wild/open-only/clustering/opens2s_gnmt_mixed_precision.pbtxt.gz");

const folder = mkdtempSync(join(tmpdir(), "viewer-"));
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--host-resolver-rules=MAP * ~NOTFOUND"] });
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

const thalweg = (...words) => execFileSync(process.env.THALWEG, words, { encoding: "utf8", maxBuffer: 1 << 28 });

function written(nodes) {
  const file = join(folder, "graph.pbtxt");
  const text = ([name, op, input]) =>
    `node { name: ${JSON.stringify(name)} op: "${op}" ${input ? `input: ${JSON.stringify(input)}` : ""}
       attr { key: "${input ? "T" : "dtype"}" value { type: DT_FLOAT } } }\n`;
  writeFileSync(file, nodes.map(text).join(""));
  return file;
}

/** Opens a model's view, and fails if the page logs an error, opens a dialog or asks for anything but its own file. */
async function viewing(words, steps) {
  const [file, page, mishaps] = [join(folder, "view.html"), await browser.newPage(), []];
  thalweg("view", ...words, "--out", file);
  const url = pathToFileURL(file).href;
  page.on("console", (message) => message.type() === "error" && mishaps.push(message.text()));
  page.on("pageerror", (error) => mishaps.push(error.stack));
  page.on("dialog", (dialog) => mishaps.push(dialog.message()));
  page.on("request", (request) => request.url() !== url && mishaps.push(request.url()));
  const began = performance.now();
  await page.goto(url);
  assert.deepEqual(mishaps, []);
  await page.locator(".box").first().waitFor();
  await steps(page, (performance.now() - began) / 1000);
  assert.deepEqual(mishaps, []);
  await page.close();
}

async function choose(page, text) {
  await page.keyboard.press("/");
  await page.keyboard.insertText(text);
  await page.keyboard.press("Enter");
  return page.locator("#panel").innerText();
}

test("a large training graph opens, unfolds and is searched", { skip: !existsSync(TRANSLATOR) }, () =>
  viewing([TRANSLATOR], async (page, seconds) => {
    console.log(`The view of 5,877 nodes opened in ${seconds.toFixed(2)} s.`);
    assert.ok(seconds < 3);
    const [boxes, rows] = [await page.locator(".box").count(), await page.locator(".row").count()];
    await page.locator('.row[aria-expanded="false"] .twist').first().click();
    assert.ok((await page.locator(".box").count()) > boxes && (await page.locator(".row").count()) > rows);
    assert.match(await choose(page, "op=ApplyAdam"), /use_nesterov\s+false/);
    assert.equal(await page.locator("#status").innerText(), "38 nodes");
    assert.match(await page.locator(".box.selected").textContent(), /ApplyAdam/);
  }));

test("the search finds what inspect finds", () =>
  viewing([join(FIXTURES, "recurrent")], async (page) => {
    const all = ["op=MatMul", "name~while.{1,9}/Mat,op!=Const", "attr.T!=float32", "function=", "attr.transpose_a=False"];
    for (const conditions of [...all, "attr.parallel_iterations=10.0", "op!~^[A-R], attr._output_shapes=[[]]"]) {
      const { length } = JSON.parse(thalweg("inspect", join(FIXTURES, "recurrent"), "--find", conditions, "--json"));
      await page.locator("#search").fill(conditions);
      assert.ok(length > 0, conditions);
      assert.equal(Number.parseInt((await page.locator("#status").innerText()).replace(",", "")), length, conditions);
    }
    await page.locator("#search").fill("name~(");
    assert.match(await page.locator("#status").innerText(), /Invalid regular expression/);
  }));

test("a node within a loop shows its kernel, its time and the histogram of its weight", () =>
  viewing([join(FIXTURES, "recurrent"), "--profile", "--input", join(FIXTURES, "recurrent.inputs.npz")], async (page) => {
    assert.equal(await page.locator("#colour").inputValue(), "time");
    assert.match(await choose(page, "op=MatMul,function~while_body"), /In cluster \d+.*taking [\d.]+ [µm]s.*dot -> f64/s);
    assert.equal(await page.locator("#panel .histogram rect").count(), 40);
    const producer = page.locator("#panel .link").first();
    const name = await producer.innerText();
    await producer.click();
    assert.equal(await page.locator("#panel h2").innerText(), name);
  }));

test("it works by keyboard, in light and dark", () =>
  viewing([join(FIXTURES, "collatz_tf1.pb")], async (page) => {
    await page.locator("#tree").focus();
    const current = page.locator('.row[aria-selected="true"]');
    do {
      await page.keyboard.press("ArrowDown");
    } while ((await current.getAttribute("aria-expanded")) === null);
    const wasOpen = await current.getAttribute("aria-expanded");
    await page.keyboard.press("Enter");
    assert.notEqual(await current.getAttribute("aria-expanded"), wasOpen);

    const transform = await page.locator("#scene").getAttribute("transform");
    await page.keyboard.press("Tab");
    await page.keyboard.press("+");
    assert.notEqual(await page.locator("#scene").getAttribute("transform"), transform);

    const paper = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
    const light = await paper();
    await page.emulateMedia({ colorScheme: "dark" });
    assert.notEqual(await paper(), light);
    await page.locator("#theme").press("Enter");
    assert.equal(await paper(), light);
  }));

test("a name is only ever text", () => {
  const name = "</script><img src=x onerror=alert(1)><!--/*model*/";
  return viewing([written([[name, "Placeholder"], ["__proto__/constructor", "Neg", name]])], async (page) => {
    await choose(page, "op=Placeholder");
    assert.equal(await page.locator("#panel h2").innerText(), name);
    assert.equal(await page.locator("img, [src], [href]").count(), 0);
  });
});

test("a chain of 100,000 nodes without scopes opens", () => {
  const chain = Array.from({ length: 100_000 }, (_, at) => (at ? [`n${at}`, "Neg", `n${at - 1}`] : ["n0", "Placeholder"]));
  return viewing([written(chain)], async (page, seconds) => {
    console.log(`The view of 100,000 nodes opened in ${seconds.toFixed(2)} s.`);
    assert.match(await choose(page, "name=n77777"), /n77776.*n77778/s);
    assert.ok((await page.locator(".box").count()) < 300);
  });
});
