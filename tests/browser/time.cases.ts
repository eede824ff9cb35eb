/** The timeline's layers, the heatmap and a thread's stacks. */
import assert from "node:assert/strict";
import { eventually } from "./dashboard";
import { type Recording, SHARES } from "./recording";

export function timeCases({ on }: Recording): void {
  on("?query=builds&from=now-1h", "the timeline stacks by a label, and plots a function", async (dashboard) => {
    const { page } = dashboard;
    const layers = page.getByRole("list", { name: "Layers" });
    await page.getByLabel("Stack by").selectOption("version");
    await layers.getByRole("button", { name: "old" }).waitFor();
    await layers.getByRole("button", { name: "new" }).click();
    await dashboard.box("burn_half").waitFor({ state: "detached" });

    await page.mouse.click(...(await dashboard.centreOf("burn_anew")));
    await page.keyboard.press("g");
    await page.getByText("Plot: burn_anew").waitFor();
    await layers.getByText("Callees").waitFor();
    await dashboard.checkAccessibility();
  });

  on(`${SHARES}&view=heatmap`, "a selection in the heatmap gives an exact range", async (dashboard) => {
    const { page } = dashboard;
    const heatmap = page.getByRole("img", { name: "Heatmap" });
    await heatmap.waitFor();
    await dashboard.checkAccessibility();
    const all = await dashboard.sampleCount();

    // The first arrow goes to the first sample.
    for (const key of ["ArrowDown", "Shift+ArrowDown", "Shift+ArrowDown", "Enter"]) {
      await page.keyboard.press(key);
    }
    const asked = () => new URL(page.url()).searchParams;
    const seconds = () => Number(asked().get("until")) - Number(asked().get("from"));
    await eventually(() => assert.deepEqual([asked().get("exact"), seconds().toFixed(3)], ["true", "0.060"]));
    await eventually(async () => {
      const count = await dashboard.sampleCount();
      assert.ok(count >= 1 && count <= 7, `${count} samples`);
    });

    await page.goBack();
    await eventually(async () => assert.equal(await dashboard.sampleCount(), all));
    await eventually(async () =>
      assert.ok((await page.locator(".time-axis span").allInnerTexts()).every((tick) => !tick.includes("."))),
    );
    const bounds = await heatmap.boundingBox();
    assert.ok(bounds);
    await page.mouse.move(bounds.x + 1, bounds.y + bounds.height * 0.11);
    await page.mouse.down();
    await page.mouse.move(bounds.x + 1, bounds.y + bounds.height * 0.59, { steps: 2 });
    await page.mouse.up();
    await eventually(() => assert.equal(seconds().toFixed(3), "0.500"));
  });

  on(`${SHARES}&view=thread`, "a thread's stacks are in time order, and pan and zoom", async (dashboard) => {
    const { page } = dashboard;
    await dashboard.box("burn_half").waitFor();
    await dashboard.checkAccessibility();

    // The workload calls its three functions in turn.
    const order = (await page.getByRole("treeitem").allTextContents()).flatMap((text) => /^burn_\w+/.exec(text) ?? []);
    assert.match(order.join(), /burn_half,(burn_third_ish,)+(burn_fifth,)+burn_half/);

    const windowOf = async () => {
      const [from = 0, until = 0] = (/window=([\d.]+)-([\d.]+)/.exec(page.url()) ?? []).slice(1).map(Number);
      return { from, length: until - from };
    };
    await page.keyboard.press("+");
    await page.waitForURL(/window=/);
    const half = await windowOf();
    await page.mouse.move(600, 600);
    await page.mouse.down();
    await page.mouse.move(500, 600, { steps: 2 });
    await page.mouse.up();
    await eventually(async () => assert.ok((await windowOf()).from > half.from));
    assert.equal((await windowOf()).length.toFixed(3), half.length.toFixed(3));

    await page.keyboard.down("Control");
    await page.mouse.wheel(0, -200);
    await page.keyboard.up("Control");
    await eventually(async () => assert.ok((await windowOf()).length < half.length * 0.6));
  });
}
