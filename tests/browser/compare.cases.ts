/** Comparing two builds, of which the new one has burn_anew in place of burn_half. */
import assert from "node:assert/strict";
import { eventually } from "./dashboard";
import type { Recording } from "./recording";

const BUILDS = '?view=compare&from=now-1h&query=builds{version="new"}&base_query=builds{version="old"}';

export function compareCases({ on }: Recording): void {
  on(BUILDS, "a differential graph has signs as well as colours", async (dashboard) => {
    assert.match(await dashboard.box("burn_anew").innerText(), /, \+[\d.]+ pp, significant$/);
    assert.match(await dashboard.box("burn_half").innerText(), /, −[\d.]+ pp, significant$/);
    assert.doesNotMatch(await dashboard.box("main").innerText(), /significant/);
    const redness = async (name: string) => {
      const [red = 0, , blue = 0] = await dashboard.pixelOf(name);
      return red - blue;
    };
    assert.ok((await redness("burn_anew")) > 50 && (await redness("burn_half")) < -50);
    await dashboard.checkAccessibility();
  });

  on(`${BUILDS}&layout=sides`, "side by side, each has its own functions and both zoom", async (dashboard) => {
    const { page } = dashboard;
    const has = (side: string, name: string) => page.getByRole("tree", { name: side }).getByText(`${name}, `).count();
    await dashboard.box("burn_anew").waitFor();
    assert.deepEqual([await has("Baseline", "burn_anew"), await has("Target", "burn_half")], [0, 0]);
    await dashboard.checkAccessibility();

    await page.mouse.dblclick(...(await dashboard.centreOf("burn_fifth")));
    await eventually(async () =>
      assert.deepEqual([await has("Baseline", "burn_half"), await has("Target", "burn_anew")], [0, 0]),
    );
  });

  on(`${BUILDS}&layout=table`, "the table of changes is by share, rate or work", async (dashboard) => {
    const { page } = dashboard;
    const row = (name: string) => dashboard.row("Changes", name).innerText();
    assert.match(await row("burn_anew"), /▲ \+[\d.]+ pp\s+new/);
    await dashboard.checkAccessibility();

    await page.getByLabel("Normalise").selectOption("By rate");
    await eventually(async () => assert.match(await row("burn_half"), /▼ −[\d.]+ µs\/s\s+gone/));

    // The same time for a tenth of the work.
    await page.getByLabel("Normalise").selectOption("By work done");
    await page.getByLabel("Baseline work").fill("1000");
    await page.getByLabel("Target work").fill("100");
    await page.keyboard.press("Enter");
    await eventually(async () => assert.match(await row("main"), /▲ \+[345]\.\d+ ms each/));
  });

  on(
    '?view=compare&from=now-1h&query=uncounted{version="2"}',
    "a comparison says why noise is not judged",
    async (dashboard) => {
      const { page } = dashboard;
      await page.getByText(/^Noise is not judged: .*Choose another baseline/).waitFor();
      await page.getByLabel("Baseline selector").fill("{version=1}");
      await page.keyboard.press("Enter");
      assert.equal(await page.getByRole("alert").locator("mark").textContent(), "1");

      await page.getByLabel("Baseline selector").fill('uncounted{version="1"}');
      await page.keyboard.press("Enter");
      await page.getByText(/^Noise is not judged: .*count/).waitFor();
      assert.equal(await dashboard.box("grow").innerText(), "grow, +25.0 pp");
      dashboard.expectFailedRequests();
    },
  );
}
