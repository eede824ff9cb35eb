/**
 * Measures how long a sample takes to reach a watching browser, with the real collector and server at their defaults.
 *
 * The workload enters new functions and notes the time of each entry. The page notes when each is first painted. The
 * difference overstates a sample's journey by the wait for that sample: up to 10 ms of the workload's CPU time.
 */
import { record, workload } from "./binaries";
import { launchChromium, withNewServer } from "./dashboard";

const MIN_OBSERVATIONS = 100;
const STRAGGLER_WAIT_MS = 5000;

/** Runs in the page. The graph's text lists the boxes on the canvas, and changes in the same task as the canvas. */
function watchPaints(): Map<string, number> {
  const paintedAt = new Map<string, number>();
  const seen = new Set<string>();

  new MutationObserver(() => {
    const drawn = document.querySelector('[role="tree"]')?.textContent?.match(/milestone_\d+/g) ?? [];
    for (const name of drawn.filter((each) => !seen.has(each))) {
      seen.add(name);
      // A task that an animation frame queues runs once that frame has been rendered.
      requestAnimationFrame(() => setTimeout(() => paintedAt.set(name, Date.now())));
    }
  }).observe(document.body, { subtree: true, childList: true, characterData: true });

  return paintedAt;
}

/** By nearest rank. */
function percentile(sorted: number[], share: number): number {
  return Math.round(sorted[Math.ceil(sorted.length * share) - 1] ?? Number.NaN);
}

const browser = await launchChromium();
try {
  await withNewServer(browser, async (dashboard) => {
    const { page, server } = dashboard;
    await dashboard.open();
    await page.getByRole("button", { name: "Live" }).waitFor();
    const paints = await page.evaluateHandle(watchPaints);

    const output = await record(server, "milestones", [workload("milestones")]);
    const entries = [...output.matchAll(/^(milestone_\d+) ([\d.]+)$/gm)];
    if (entries.length < MIN_OBSERVATIONS) {
      throw new Error(`the workload entered only ${entries.length} functions`);
    }

    // Leaving out a function that never showed would flatter the result, so it fails the run.
    await page
      .waitForFunction(([map, count]) => map.size >= count, [paints, entries.length] as const, {
        timeout: STRAGGLER_WAIT_MS,
      })
      .catch(async () => {
        throw new Error(`only ${await paints.evaluate((map) => map.size)} of ${entries.length} functions were painted`);
      });

    const paintedAt = new Map(await paints.evaluate((map) => [...map]));
    const latencies = entries
      .map(([, name = "", enteredAt]) => Number(paintedAt.get(name)) - Number(enteredAt))
      .sort((a, b) => a - b);
    console.log(
      JSON.stringify({
        observations: latencies.length,
        p50_ms: percentile(latencies, 0.5),
        p95_ms: percentile(latencies, 0.95),
        max_ms: percentile(latencies, 1),
      }),
    );
  });
} finally {
  await browser.close();
}
