/** Looking around in the flame graph. */
import assert from "node:assert/strict";
import { type Dashboard, eventually } from "./dashboard";
import { MARKUP, percent, type Recording, SHARES, trueShare } from "./recording";

export function flameGraphCases({ on }: Recording): void {
  function onShares(name: string, body: (dashboard: Dashboard) => Promise<void>) {
    on(SHARES, name, async (dashboard) => {
      await dashboard.box("burn_half").waitFor();
      await body(dashboard);
    });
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
    const expected = `${percent(await trueShare(dashboard, "ifth"))} in 1 function`;
    await eventually(async () => assert.equal(await page.getByLabel("Matches").textContent(), expected));
    assert.equal((await dashboard.pixelOf("burn_fifth"))[3], 255);
    assert.ok(((await dashboard.pixelOf("burn_half"))[3] ?? 255) < 128);

    await page.getByRole("searchbox").fill("burn_");
    await page.getByText("in 3 functions").waitFor();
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
    await dashboard.checkAccessibility();
  });

  onShares("comes back from its link as it was left", async (dashboard) => {
    const { page } = dashboard;
    await page.getByLabel("Range").selectOption("Last 6 hours");
    await page.mouse.dblclick(...(await dashboard.centreOf("burn_fifth")));
    await page.getByRole("searchbox").fill("fifth");
    await page.waitForURL(/\?v=1&.*search=fifth/);

    await page.reload();
    assert.equal(await dashboard.selectedName(), "burn_fifth");
    assert.equal(await dashboard.widthOf("burn_fifth"), 1);
    assert.equal(await page.getByRole("searchbox").inputValue(), "fifth");
    assert.equal(await page.getByLabel("Range").inputValue(), "now-6h");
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

    // A fifth of the hour, widened to whole slots.
    const { searchParams } = new URL(page.url());
    const seconds = Number(searchParams.get("until")) - Number(searchParams.get("from"));
    assert.ok(seconds >= 700 && seconds <= 760, page.url());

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
    await dashboard.box("burn_half").waitFor();
    assert.equal(await page.getByLabel("Selector").inputValue(), "");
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

  on("?query=flawed&from=now-1h", "gives the flaws' shares with their remedies", async (dashboard) => {
    const { page } = dashboard;
    assert.match(await page.getByLabel("Data quality").innerText(), /Lost 10\.0%\s+Truncated 20\.0%\s+Unnamed 30\.0%/);
    await page.getByText(/^Unnamed: .*--debug-dir/).waitFor();
    const colours = await Promise.all(["main", "handle", "schedule"].map((name) => dashboard.pixelOf(name)));
    assert.equal(new Set(colours.map(String)).size, 3);

    await page.getByRole("button", { name: "Lost" }).click();
    await page.getByRole("dialog").getByText("Lower the collector's --hz").waitFor();
    await dashboard.checkAccessibility();
  });

  onShares("inverts", async (dashboard) => {
    await dashboard.page.keyboard.press("i");
    await eventually(async () => {
      const [[, callee], [, caller]] = [await dashboard.centreOf("burn_half"), await dashboard.centreOf("main")];
      assert.ok(callee < caller);
    });
  });

  on(`${SHARES}&max_nodes=6`, "marks what is cut, and fetches it on a zoom", async (dashboard) => {
    const { page } = dashboard;
    await dashboard.box("More below main").waitFor();
    assert.equal(await dashboard.box("burn_fifth").count(), 0);
    await page.mouse.dblclick(...(await dashboard.centreOf("More below main")));
    await dashboard.box("burn_fifth").waitFor();

    await page.mouse.dblclick(...(await dashboard.centreOf("burn_fifth")));
    await page.reload();
    await eventually(async () => assert.equal(await dashboard.widthOf("burn_fifth"), 1));
  });

  on(`${SHARES}&max_nodes=1`, "loads more when asked", async (dashboard) => {
    await dashboard.page.getByRole("button", { name: "Load the smallest 100%" }).click();
    await dashboard.box("_start").waitFor();
  });

  onShares("searches by pattern, and shows where a bad one is wrong", async (dashboard) => {
    const { page } = dashboard;
    await page.getByLabel("Regular expression").click();
    await page.getByRole("searchbox").fill("burn_)x");
    await page.getByRole("alert").locator("mark").waitFor();
    assert.match(await page.getByRole("alert").innerText(), /at position [56]/);
    await dashboard.box("burn_half").waitFor();
    await dashboard.checkAccessibility();

    await page.getByRole("searchbox").fill("^burn_(half|fifth)$");
    const share = (await trueShare(dashboard, "burn_half")) + (await trueShare(dashboard, "burn_fifth"));
    await page.getByText(`${percent(share)} in 2 functions`).waitFor();
    dashboard.expectFailedRequests();
  });

  onShares("transforms from the menu and by key, and undoes each step alone", async (dashboard) => {
    const { page } = dashboard;
    await page.mouse.click(...(await dashboard.centreOf("burn_fifth")), { button: "right" });
    await page.getByRole("menu").waitFor();
    await dashboard.checkAccessibility();
    await page.getByRole("menuitem", { name: "Drop stacks" }).click();
    await dashboard.box("burn_fifth").waitFor({ state: "detached" });

    await page.mouse.click(...(await dashboard.centreOf("main")));
    await page.keyboard.press("f");
    await dashboard.box("_start").waitFor({ state: "detached" });
    await page.mouse.click(...(await dashboard.centreOf("burn_half")));
    await page.keyboard.press("h");
    await dashboard.box("burn_half").waitFor({ state: "detached" });

    await page.getByRole("button", { name: "Undo Drop: burn_fifth" }).click();
    await dashboard.box("burn_fifth").waitFor();
    assert.deepEqual(await page.getByLabel("Transforms").locator(".chip").allInnerTexts(), [
      "Focus: main",
      "Hide: burn_half",
    ]);
    await page.keyboard.press("u");
    await page.mouse.click(...(await dashboard.centreOf("burn_half")));
    await page.keyboard.press("m");
    await page.getByRole("button", { name: "Undo Collapse: shares" }).waitFor();
    await dashboard.box("burn_half").waitFor({ state: "detached" });
  });

  on(`${SHARES}&transform=focus:nothing`, "says when transforms leave nothing", async (dashboard) => {
    await dashboard.page.getByRole("button", { name: "Undo them all" }).click();
    await dashboard.box("burn_half").waitFor();
  });

  onShares("completes labels and values", async (dashboard) => {
    const { page } = dashboard;
    await page.getByLabel("Selector").fill("ver");
    await page.getByRole("option", { name: "version" }).click();
    await page.getByRole("option", { name: "new", exact: true }).waitFor();
    await dashboard.checkAccessibility();
    await page.keyboard.type("ne");
    await page.keyboard.press("ArrowDown");
    await page.keyboard.press("Enter");
    await page.keyboard.press("Enter");
    await eventually(() => assert.equal(new URL(page.url()).searchParams.get("query"), '{version="new"}'));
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
    await page.evaluate(() => localStorage.clear());
  });
}
