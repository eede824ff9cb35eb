import { useState } from "preact/hooks";
import { usePage } from "../../hooks/usePage";
import { formatSeconds } from "../../model/format";
import type { Failure } from "../../model/load";
import { describeRange, type Range, rangeOf, type Span } from "../../model/range";
import { Select } from "../parts/Choice";
import { RangeDialog } from "../shell/RangePicker";
import { SelectorField } from "../shell/SelectorField";

const SHIFTS = new Map([
  [3600, "An hour earlier"],
  [86_400, "A day earlier"],
  [604_800, "A week earlier"],
]);

/** Chooses what the toolbar's profile, which covers `span`, is compared with, and how. */
export function BaselineBar({ span, failure }: { span: Span; failure: Failure | undefined }) {
  const { state, update } = usePage();
  const [isEditing, setEditing] = useState(false);
  const range = { from: state.baseFrom, until: state.baseUntil };
  const hasRange = state.shift === 0 && (range.from !== "" || range.until !== "");
  const setRange = ({ from, until }: Range, shift = 0) => update({ baseFrom: from, baseUntil: until, shift });

  const ranges = new Map([["0", state.baseQuery === "" ? "The period before" : "The same range"]]);
  for (const shift of state.shift > 0 ? [...SHIFTS.keys(), state.shift] : SHIFTS.keys()) {
    ranges.set(String(shift), SHIFTS.get(shift) ?? `${formatSeconds(shift)} earlier`);
  }
  if (hasRange) {
    ranges.set("own", describeRange(range));
  }
  ranges.set("pin", "Keep the target's present range").set("custom", "Custom…");

  function chooseRange(value: string) {
    if (value === "custom") {
      setEditing(true);
    } else if (value === "pin") {
      setRange(rangeOf(span));
    } else if (value !== "own") {
      setRange({ from: "", until: "" }, Number(value));
    }
  }

  const workField = (label: string, key: "work" | "baseWork", parameter: string) => (
    <input
      class="work"
      inputMode="decimal"
      aria-label={label}
      aria-invalid={failure?.parameter === parameter}
      placeholder={label}
      key={state[key]}
      defaultValue={state[key]}
      onChange={(event) => update({ [key]: event.currentTarget.value.trim() })}
    />
  );

  return (
    <section class="baseline-bar" aria-label="Baseline">
      <h2>Compare with</h2>
      <SelectorField
        label="Baseline selector"
        placeholder="The same selector"
        query={state.baseQuery}
        range={hasRange ? range : state}
        isInvalid={failure?.parameter === "base_query"}
        onSubmit={(baseQuery) => update({ baseQuery })}
      />
      <Select
        label="Baseline period"
        value={hasRange ? "own" : String(state.shift)}
        options={[...ranges]}
        onChange={chooseRange}
      />
      <Select
        label="Normalise"
        value={state.normalize}
        options={[
          ["share", "By share"],
          ["rate", "By rate"],
          ["work", "By work done"],
        ]}
        onChange={(normalize) => update({ normalize })}
      />
      {state.normalize === "work" && workField("Baseline work", "baseWork", "base_work")}
      {state.normalize === "work" && workField("Target work", "work", "work")}
      {isEditing && (
        <RangeDialog range={hasRange ? range : state} onRange={setRange} onClose={() => setEditing(false)} />
      )}
    </section>
  );
}
