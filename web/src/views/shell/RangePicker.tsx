import { useState } from "preact/hooks";
import { DEFAULT_RANGE, describeRange, PRESETS, type Range } from "../../model/range";
import { Dialog } from "../parts/Dialog";

interface Props {
  range: Range;
  onRange: (range: Range) => void;
}

const CURRENT = "current";
const CUSTOM = "custom";

export function RangePicker({ range, onRange }: Props) {
  const [isEditing, setEditing] = useState(false);
  const isPreset = range.until === "now" && PRESETS.some(({ from }) => from === range.from);

  function choose(value: string) {
    if (value === CUSTOM) {
      setEditing(true);
    } else if (value !== CURRENT) {
      onRange({ from: value, until: "now" });
    }
  }

  return (
    <>
      <select
        aria-label="Range"
        value={isPreset ? range.from : CURRENT}
        onChange={(event) => choose(event.currentTarget.value)}
      >
        {!isPreset && <option value={CURRENT}>{describeRange(range)}</option>}
        {PRESETS.map(({ from, label }) => (
          <option key={from} value={from}>
            {label}
          </option>
        ))}
        <option value={CUSTOM}>Custom…</option>
      </select>
      {isEditing && <RangeDialog range={range} onRange={onRange} onClose={() => setEditing(false)} />}
    </>
  );
}

export function RangeDialog({ range, onRange, onClose }: Props & { onClose: () => void }) {
  const [from, setFrom] = useState(range.from);
  const [until, setUntil] = useState(range.until);

  function submit() {
    onRange({ from: from.trim() || DEFAULT_RANGE.from, until: until.trim() || DEFAULT_RANGE.until });
  }

  return (
    <Dialog title="Custom range" onClose={onClose}>
      <form class="range-form" method="dialog" onSubmit={submit}>
        <label>
          From
          <input value={from} spellcheck={false} onInput={(event) => setFrom(event.currentTarget.value)} />
        </label>
        <label>
          Until
          <input value={until} spellcheck={false} onInput={(event) => setUntil(event.currentTarget.value)} />
        </label>
        <p class="muted">
          Write <code>now</code>, <code>now-90m</code>, <code>2030-01-31T09:00:00Z</code> or Unix seconds.
        </p>
        <button type="submit" class="primary">
          Apply
        </button>
      </form>
    </Dialog>
  );
}
