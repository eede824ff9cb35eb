/** The dashboard while data comes, and while the server goes. */
import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { record, whyPerfIsDenied, workload } from "./binaries";
import { type Dashboard, eventually, launchChromium, withNewServer } from "./dashboard";

const skip = await whyPerfIsDenied();
const browser = await launchChromium();

function burn({ server }: Dashboard, seconds: number): Promise<string> {
  return record(server, "shares", [workload("shares"), String(seconds)]);
}

async function storedSamples({ page, server }: Dashboard): Promise<number> {
  const answer = await page.request.get(`${server.url}api/v1/tree`);
  return (await answer.json()).samples;
}

async function catchUp(dashboard: Dashboard): Promise<number> {
  const stored = await storedSamples(dashboard);
  await eventually(async () => assert.equal(await dashboard.sampleCount(), stored));
  return stored;
}

describe("a live dashboard", () => {
  after(() => browser.close());

  test("shows the collector command while there is no data, and copies it", () =>
    withNewServer(browser, async (dashboard) => {
      const { page, server } = dashboard;
      const command = `stackwell-collector --server ${server.ingest} -- COMMAND`;
      await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
      await dashboard.open();
      await page.getByRole("heading", { name: "No profiles yet" }).waitFor();
      await page.getByText(command).waitFor();

      await page.getByRole("button", { name: "Copy" }).click();
      await page.getByRole("button", { name: "Copied" }).waitFor();
      assert.equal(await page.evaluate(() => navigator.clipboard.readText()), command);
    }));

  test("starts in a browser whose language is not a valid tag", () =>
    withNewServer(browser, async (dashboard) => {
      await dashboard.page.addInitScript(() => {
        Object.defineProperty(Navigator.prototype, "language", { get: () => "en-US@posix" });
      });
      await dashboard.open();
      await dashboard.page.getByRole("heading", { name: "No profiles yet" }).waitFor();
    }));

  test("shows where a selector is wrong, and recovers once it is right", () =>
    withNewServer(browser, async (dashboard) => {
      const { page } = dashboard;
      await dashboard.open("?query={service=oops}");
      await page.getByRole("alert").getByText("The selector is not valid").waitFor();
      assert.equal(await page.getByRole("alert").locator("mark").textContent(), "o");

      await page.getByLabel("Selector").fill('{service="oops"}');
      await page.keyboard.press("Enter");
      await page.getByRole("heading", { name: "No profiles yet" }).waitFor();
      dashboard.expectFailedRequests();
    }));

  test("draws the hot function without a reload", { skip }, () =>
    withNewServer(browser, async (dashboard) => {
      const { page } = dashboard;
      await dashboard.open('?query={service="shares"}&from=now-5m');
      await page.getByRole("heading", { name: "No profiles yet" }).waitFor();

      await Promise.all([burn(dashboard, 1), dashboard.box("burn_half").waitFor()]);
      await catchUp(dashboard);
      assert.equal((await dashboard.pixelOf("burn_half"))[3], 255);
      assert.equal(dashboard.loads, 1);
    }),
  );

  test("keeps the zoom and the selection through updates", { skip }, () =>
    withNewServer(browser, async (dashboard) => {
      await burn(dashboard, 0.5);
      await dashboard.open();
      const before = await catchUp(dashboard);
      await dashboard.page.mouse.dblclick(...(await dashboard.centreOf("burn_third_ish")));

      // Another program outweighs the first, so that every node gets a new index.
      await record(dashboard.server, "demo", [workload("demo"), "2"]);
      assert.ok((await catchUp(dashboard)) > before);
      assert.equal(await dashboard.widthOf("burn_third_ish"), 1);
      assert.equal(await dashboard.selectedName(), "burn_third_ish");
    }),
  );

  test("keeps a zoom's fetched detail and a table up to date", { skip }, () =>
    withNewServer(browser, async (dashboard) => {
      const { page } = dashboard;
      await burn(dashboard, 0.5);
      await dashboard.open("?max_nodes=6");
      await page.mouse.dblclick(...(await dashboard.centreOf("main")));
      for (const [view, figures] of [
        ["Flame graph", dashboard.box("burn_fifth")],
        ["Functions", dashboard.row("Functions", "burn_fifth")],
      ] as const) {
        await dashboard.choose(view);
        const before = await figures.textContent();
        await burn(dashboard, 0.5);
        await eventually(async () => assert.notEqual(await figures.textContent(), before));
      }
    }),
  );

  test("stands still while paused, and catches up on resuming", { skip }, () =>
    withNewServer(browser, async (dashboard) => {
      const { page } = dashboard;
      await burn(dashboard, 0.3);
      await dashboard.open();
      const before = await catchUp(dashboard);

      await page.getByRole("button", { name: "Live" }).click();
      await page.waitForURL(/paused=\d+-\d+/);
      await burn(dashboard, 0.7);
      assert.equal(await dashboard.sampleCount(), before);

      await page.getByRole("button", { name: "Paused" }).click();
      assert.ok((await catchUp(dashboard)) > before);
    }),
  );

  test("lets go of the server while its tab is hidden", { skip }, () =>
    withNewServer(browser, async (dashboard) => {
      const { page } = dashboard;
      // A headless page is never hidden of itself.
      const setHidden = (hidden: boolean) =>
        page.evaluate((value) => {
          Object.defineProperty(document, "hidden", { value, configurable: true });
          document.dispatchEvent(new Event("visibilitychange"));
        }, hidden);

      const [socket] = await Promise.all([page.waitForEvent("websocket"), dashboard.open()]);
      await page.getByRole("button", { name: "Live" }).waitFor();
      await Promise.all([socket.waitForEvent("close"), setHidden(true)]);
      await burn(dashboard, 0.3);

      await setHidden(false);
      await dashboard.box("burn_half").waitFor();
    }),
  );

  test("keeps its timeline when a refresh fails, and says so", { skip }, () =>
    withNewServer(browser, async (dashboard) => {
      const { page } = dashboard;
      const title = page.getByRole("heading", { name: "CPU cores" });
      await burn(dashboard, 0.3);
      await dashboard.open();
      await title.waitFor();

      await page.route(/\/timeline/, (route) => route.abort());
      await burn(dashboard, 0.3);
      await page.getByText("cannot reach the server").waitFor();
      assert.ok(await title.isVisible());
      dashboard.expectFailedRequests();
    }),
  );

  test("keeps its graph while the server is down, and reconnects by itself", { skip }, () =>
    withNewServer(browser, async (dashboard) => {
      const { page, server } = dashboard;
      await burn(dashboard, 0.3);
      await dashboard.open();
      const before = await catchUp(dashboard);

      const failedAttempt = page.waitForEvent("requestfailed", (request) => request.url().includes("/tree"));
      await server.stop();
      await failedAttempt;
      await page.getByRole("button", { name: "Reconnecting" }).waitFor();
      assert.equal(await dashboard.sampleCount(), before);

      await server.start();
      await page.getByRole("button", { name: "Live" }).waitFor();
      await burn(dashboard, 0.3);
      assert.ok((await catchUp(dashboard)) > before);
      assert.equal(dashboard.loads, 1);
      dashboard.expectFailedRequests();
    }),
  );
});
