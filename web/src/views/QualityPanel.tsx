import { formatShare } from "../model/format";
import type { Profile, Quality } from "../model/profile";

const FLAWS: { key: keyof Quality; label: string; explanation: string }[] = [
  {
    key: "lost",
    label: "Lost samples",
    explanation: "Taken, but dropped before they were stored. Lower --hz, or check the collector's log.",
  },
  {
    key: "truncated",
    label: "Truncated stacks",
    explanation: "Unwinding stopped before the thread's entry. They are drawn under [truncated].",
  },
  {
    key: "unnamed",
    label: "Unnamed code",
    explanation: "No symbol covers the address, so it shows as module+0xoffset. Install the debug symbols.",
  },
  {
    key: "overBudget",
    label: "Over the stack budget",
    explanation: "There were too many distinct stacks to keep, so these were charged to their nearest known caller.",
  },
];

/** From this share on, a flaw can change what the graph seems to say. */
const NOTABLE_SHARE = 0.01;

/** How far the graph can be trusted. */
export function QualityPanel({ profile: { quality, total } }: { profile: Profile }) {
  const flaws = FLAWS.filter(({ key }) => key !== "overBudget" || quality[key] > 0);

  return (
    <section aria-label="Data quality">
      <h2>Data quality</h2>
      <table class="figures">
        <tbody>
          {flaws.map(({ key, label, explanation }) => (
            <tr key={key} title={explanation}>
              <th scope="row">
                <span class={`lamp ${quality[key] >= total * NOTABLE_SHARE ? "notable" : "fine"}`} />
                {label}
              </th>
              <td>{formatShare(quality[key], total)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
