/** Looking around in a recorded profile. */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import type { Browser } from "playwright-core";
import { record, Server, whyPerfIsDenied, workload } from "./binaries";
import { type Dashboard, eventually, launchChromium, withPage } from "./dashboard";

const MARKUP = '<img src=x onerror="alert(1)">';

/** Records a copy of the workload in which the service and one function are named in HTML. */
async function recordMarkup(server: Server): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "stackwell-markup-"));
  try {
    const program = join(folder, "renamed");
    execFileSync("objcopy", ["--redefine-sym", `burn_half=${MARKUP}`, workload("shares"), program]);
    await record(server, MARKUP, [program, "0.3"]);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

describe("the flame graph", { skip: await whyPerfIsDenied() }, () => {
  let server: Server;
  let browser: Browser;

  before(async () => {
    server = new Server();
    browser = await launchChromium();
    await server.start();
    await record(server, "shares", [workload("shares"), "1.5"]);
    await recordMarkup(server);
  });

  after(async () => {
    await browser?.close();
    await server.dispose();
  });

  function onShares(name: string, body: (dashboard: Dashboard) => Promise<void>) {
    test(name, () =>
      withPage(browser, server, async (dashboard) => {
        await dashboard.open('?query={service="shares"}&from=now-5m');
        await dashboard.box("burn_half").waitFor();
        await body(dashboard);
      }),
    );
  }

  /** What the REST API says of the functions whose names hold `text`, from 0 to 1. */
  async function trueShare({ page }: Dashboard, text: string): Promise<number> {
    const answer = await page.request.get(`${server.url}api/v1/top`, { params: { query: '{service="shares"}' } });
    const top: { total: number; functions: { name: string; total: number }[] } = await answer.json();
    const matching = top.functions.filter(({ name }) => name.includes(text));
    return matching.reduce((sum, { total }) => sum + total, 0) / top.total;
  }

  /** The workload's three functions as they are drawn. Sampling may, now and then, swap two of them. */
  async function leftToRight({ page }: Dashboard): Promise<[string, string, string]> {
    const texts = await page
      .getByRole("treeitem")
      .filter({ hasText: /^burn_/ })
      .allTextContents();
    const [first, second, third] = texts.map((text) => text.split(", ")[0]);
    assert.ok(first && second && third, texts.join("\n"));
    return [first, second, third];
  }

  const percent = (share: number) => `${(share * 100).toFixed(1)}%`;

  onShares("gives a function its share of the width, and tells of it on hover", async (dashboard) => {
    const { page } = dashboard;
    const share = await trueShare(dashboard, "burn_half");
    assert.ok(Math.abs((await dashboard.widthOf("burn_half")) - share) < 0.001);

    await page.mouse.move(...(await dashboard.centreOf("burn_half")));
    const tooltip = await page.getByRole("tooltip").innerText();
    assert.match(tooltip, /^burn_half\s+shares · \d+ samples/);
    assert.ok(tooltip.includes(percent(share)), tooltip);

    await page.mouse.move(0, 0);
    await page.getByRole("tooltip").waitFor({ state: "detached" });
  });

  onShares("zooms on a double click, and Back undoes it", async (dashboard) => {
    await dashboard.page.mouse.dblclick(...(await dashboard.centreOf("burn_fifth")));
    await dashboard.box("burn_half").waitFor({ state: "detached" });
    assert.equal(await dashboard.widthOf("burn_fifth"), 1);

    await dashboard.page.goBack();
    await dashboard.box("burn_half").waitFor();
  });

  onShares("gives a search's share, fades the rest and steps through the matches", async (dashboard) => {
    const { page } = dashboard;
    await page.keyboard.press("/");
    await page.keyboard.type("IF");
    await page.keyboard.type("TH");
    const expected = `${percent(await trueShare(dashboard, "ifth"))} in 1 match`;
    await eventually(async () => assert.equal(await page.getByLabel("Matches").textContent(), expected));
    assert.equal((await dashboard.pixelOf("burn_fifth"))[3], 255);
    assert.ok(((await dashboard.pixelOf("burn_half"))[3] ?? 255) < 128);

    await page.getByRole("searchbox").fill("burn_");
    const [first, second, third] = await leftToRight(dashboard);
    for (const name of [first, second, third, first]) {
      await page.keyboard.press("Enter");
      assert.equal(await dashboard.selectedName(), name);
    }
  });

  onShares("is walked and zoomed by keyboard", async (dashboard) => {
    const { page } = dashboard;
    const [first, second] = await leftToRight(dashboard);
    await page.mouse.click(...(await dashboard.centreOf("main")));
    for (const [key, name] of [
      ["ArrowDown", first],
      ["ArrowUp", "main"],
      ["ArrowDown", first],
      ["ArrowRight", second],
    ] as const) {
      await page.keyboard.press(key);
      assert.equal(await dashboard.selectedName(), name);
    }

    for (const zoomOut of ["-", "0"]) {
      await page.keyboard.press("+");
      await dashboard.box(first).waitFor({ state: "detached" });
      await page.keyboard.press(zoomOut);
      await dashboard.box(first).waitFor();
    }

    await page.keyboard.press("?");
    await page.getByRole("dialog", { name: "Keyboard shortcuts" }).waitFor();
  });

  onShares("comes back from its link as it was left", async (dashboard) => {
    const { page } = dashboard;
    await page.getByLabel("Range").selectOption("Last hour");
    await page.mouse.dblclick(...(await dashboard.centreOf("burn_fifth")));
    await page.getByRole("searchbox").fill("fifth");
    await page.waitForURL(/\?v=1&.*search=fifth/);

    await page.reload();
    assert.equal(await dashboard.selectedName(), "burn_fifth");
    assert.equal(await dashboard.widthOf("burn_fifth"), 1);
    assert.equal(await page.getByRole("searchbox").inputValue(), "fifth");
    assert.equal(await page.getByLabel("Range").inputValue(), "now-1h");
    assert.equal(await page.getByLabel("Service").inputValue(), "shares");
    assert.equal(await page.getByLabel("Type").inputValue(), "cpu");
  });

  onShares("takes its range from a drag on the timeline", async (dashboard) => {
    const { page } = dashboard;
    const timeline = page.getByRole("region", { name: "Timeline" });
    await timeline.getByText("CPU cores").waitFor();
    const plot = await timeline.locator(".u-over").boundingBox();
    assert.ok(plot);

    await page.mouse.move(plot.x + plot.width * 0.1, plot.y + 20);
    await page.mouse.down();
    await page.mouse.move(plot.x + plot.width * 0.3, plot.y + 20, { steps: 4 });
    await page.mouse.up();
    await page.getByRole("heading", { name: "No samples in this range" }).waitFor();

    // A fifth of five minutes, widened to whole slots.
    const { searchParams } = new URL(page.url());
    const seconds = Number(searchParams.get("until")) - Number(searchParams.get("from"));
    assert.ok(seconds >= 60 && seconds <= 80, page.url());

    await page.getByRole("button", { name: "Go live" }).click();
    await dashboard.box("burn_half").waitFor();
  });

  onShares("takes a range that is typed", async (dashboard) => {
    const { page } = dashboard;
    await page.getByLabel("Range").selectOption("Custom…");
    await page.getByLabel("From").fill("now-3h");
    await page.getByLabel("Until").fill("now-2h");
    await page.keyboard.press("Enter");
    await page.waitForURL(/from=now-3h&until=now-2h/);
    await page.getByRole("button", { name: "Show the last 30 days" }).click();
    await dashboard.box("burn_half").waitFor();
  });

  onShares("offers a way out of a selector that matches nothing", async (dashboard) => {
    const { page } = dashboard;
    await page.getByLabel("Selector").fill('{service="shares", host="no such host"}');
    await page.keyboard.press("Enter");
    await page.getByRole("button", { name: "Show all services" }).click();
    await dashboard.box(MARKUP).waitFor();
  });

  onShares("shows markup in names as text", async (dashboard) => {
    const { page } = dashboard;
    await page.getByLabel("Service").selectOption(MARKUP);
    await page.mouse.dblclick(...(await dashboard.centreOf(MARKUP)));
    for (const place of [page.getByRole("tooltip"), page.getByLabel("Selection"), page.getByLabel("Zoom")]) {
      await place.getByText(MARKUP).waitFor();
    }
    assert.equal(await page.locator('img[src="x"]').count(), 0);
  });

  onShares("gives the lost, truncated and unnamed shares", async ({ page }) => {
    const answer = await page.request.get(`${server.url}api/v1/tree`, { params: { query: '{service="shares"}' } });
    const tree = await answer.json();
    tree.quality = { lost: tree.total * 0.1, truncated: tree.total * 0.2, unnamed: tree.total * 0.3, over_budget: 0 };
    // A healthy recording has none of these, so the page is given the real answer with some written in.
    await page.routeWebSocket(/\/live/, (socket) => socket.send(JSON.stringify(tree)));
    await page.reload();
    assert.match(
      await page.getByLabel("Data quality").innerText(),
      /Lost samples\s+10\.0%\s+Truncated stacks\s+20\.0%\s+Unnamed code\s+30\.0%/,
    );
  });

  onShares("follows the system's theme until another is chosen", async (dashboard) => {
    const { page } = dashboard;
    const isDark = async () => ((await dashboard.pixelOf("all"))[0] ?? 255) < 128;
    assert.equal(await isDark(), false);
    await page.emulateMedia({ colorScheme: "dark" });
    await eventually(async () => assert.equal(await isDark(), true));

    await page.keyboard.press("t");
    await page.reload();
    assert.equal(await isDark(), false);
  });
});
