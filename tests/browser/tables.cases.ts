/** The call tree, the function table, the breakdown, the overview and the collectors. */
import assert from "node:assert/strict";
import { eventually } from "./dashboard";
import { percent, type Recording, SHARES, trueShare } from "./recording";

export function tableCases({ on }: Recording): void {
  on(
    `${SHARES}&view=tree&max_nodes=6`,
    "the call tree fetches what a row lacks, and keeps it in its link",
    async (dashboard) => {
      const { page } = dashboard;
      const fifth = dashboard.row("Call tree", "burn_fifth");
      assert.ok((await fifth.innerText()).includes(percent(await trueShare(dashboard, "burn_fifth"))));
      await fifth.click();
      await dashboard.checkAccessibility();

      await page.keyboard.press("ArrowLeft");
      await page.keyboard.press("ArrowLeft");
      await fifth.waitFor({ state: "detached" });
      await page.waitForURL(/open=/);
      await page.keyboard.press("ArrowRight");
      await fifth.waitFor();
      assert.match(await page.getByRole("row", { selected: true }).innerText(), /\bmain\b/);
    },
  );

  on(`${SHARES}&view=tree`, "the call tree goes bottom-up, and opens the way to a match", async (dashboard) => {
    const { page } = dashboard;
    await page.getByRole("button", { name: "Bottom-up" }).click();
    await dashboard.row("Call tree", "_start").waitFor({ state: "detached" });
    await page.getByRole("searchbox").fill("main");
    await page.getByLabel("Matches").getByText("function").waitFor();
    await page.keyboard.press("Enter");
    const selected = page.getByRole("row", { selected: true });
    assert.match(await selected.innerText(), /main/);
    assert.ok(Number(await selected.getAttribute("aria-level")) > 1);
  });

  on(
    `${SHARES}&view=functions`,
    "the function table sorts, and leads through callers and callees",
    async (dashboard) => {
      const { page } = dashboard;
      const table = page.getByRole("grid", { name: "Functions" });
      const column = (index: number) => table.locator(`tbody td:nth-child(${index})`).allInnerTexts();
      await table.getByRole("button", { name: "Total", exact: true }).click();
      await eventually(async () => {
        const shares = (await column(3)).map((text) => Number(text.replace(/[<>%]/g, "")));
        assert.ok(
          shares.length > 3 && shares.every((share, index) => share <= (shares[index - 1] ?? 100)),
          `${shares}`,
        );
      });
      await table.getByRole("button", { name: "Function" }).click();
      const names = await column(5);
      assert.deepEqual(names, [...names].sort());

      await page.getByRole("searchbox").fill("burn_fifth");
      await eventually(async () => assert.deepEqual(await column(5), ["burn_fifth"]));
      assert.deepEqual(await column(3), [percent(await trueShare(dashboard, "burn_fifth"))]);
      await dashboard.row("Functions", "burn_fifth").click();
      await dashboard.row("Callers", "main").click();
      await dashboard.row("Callees", "burn_half").waitFor();
      await dashboard.checkAccessibility();
    },
  );

  on("?view=breakdown&from=now-1h", "the breakdown goes from a service down to a function", async (dashboard) => {
    const { page } = dashboard;
    await dashboard.box("burn_anew").waitFor();
    await dashboard.row("Breakdown", "shares").click();
    await dashboard.box("burn_anew").waitFor({ state: "detached" });
    await dashboard.checkAccessibility();

    for (const [heading, group] of [
      ["service", /into shares$/],
      ["host", /into web-1$/],
      ["Process", /into shares \(\d+\)$/],
      ["Thread", /into shares \(\d+\)$/],
      ["Module", /into shares$/],
      ["Function", /into burn/],
    ] as const) {
      await page.getByRole("columnheader", { name: heading }).waitFor();
      await page.getByRole("button", { name: group }).first().click();
    }
    await page.getByRole("button", { name: /^Undo Function: burn/ }).waitFor();
    await dashboard.box("main").waitFor();
    assert.match(
      await page.getByLabel("Selector").inputValue(),
      /^{service="shares",host="web-1",pid="\d+",tid="\d+"}$/,
    );
  });

  on(
    `${SHARES}&view=breakdown&by=context`,
    "the breakdown tells user time, and then system calls",
    async (dashboard) => {
      await dashboard.row("Breakdown", "user").dblclick();
      await dashboard.page.getByRole("columnheader", { name: "System call" }).waitFor();
      assert.match(await dashboard.row("Breakdown", "(none)").innerText(), /100%/);
    },
  );

  on(`${SHARES}&view=overview`, "the overview ranks every service, and says what grew", async (dashboard) => {
    const { page } = dashboard;
    const services = page.getByRole("region", { name: "Services by cost" });
    await services.getByText("builds").waitFor();
    assert.deepEqual((await services.getByRole("rowheader").allInnerTexts()).slice(0, 2), ["shares", "builds"]);
    assert.match((await services.locator("path").first().getAttribute("d")) ?? "", /V0\.000/);
    await page.getByRole("region", { name: "Services that grew most" }).getByText("+1.").first().waitFor();
    await page.getByRole("region", { name: "Functions that grew most" }).getByText(/^burn/).first().waitFor();
    await dashboard.checkAccessibility();

    await services.getByRole("button", { name: "builds" }).click();
    await dashboard.box("burn_anew").waitFor();
  });

  on("?view=collectors", "the collectors are listed, and a wrong clock is flagged", async (dashboard) => {
    const { page } = dashboard;
    await page.getByText("Its clock is 1.50 min behind").waitFor();
    assert.equal(await page.getByText("Its clock is").count(), 1);
    assert.equal(await page.getByRole("cell", { name: "499 Hz" }).count(), 2);
    await dashboard.checkAccessibility();
  });
}
