import { useKeys } from "../../hooks/useKeys";
import { usePage } from "../../hooks/usePage";
import { withoutTransform } from "../../model/actions";
import { matchersOf, withoutMatcher } from "../../model/selector";
import { printable } from "../../model/text";
import { describeTransform } from "../../model/transform";
import { Chip } from "../parts/Chip";

/** The transforms as breadcrumbs. In a breakdown the selector's matchers are steps on the same way down. */
export function Narrowings({ names }: { names: ReadonlyMap<string, string> | undefined }) {
  const { state, update } = usePage();
  const matchers = state.view === "breakdown" ? matchersOf(state.query) : [];
  const undo = (index: number) => update(withoutTransform(state, index));
  useKeys(state.transform.length > 0 ? { u: () => undo(state.transform.length - 1) } : {});

  if (matchers.length + state.transform.length === 0) {
    return null;
  }
  return (
    <nav class="narrowings" aria-label="Transforms">
      {matchers.map((matcher) => (
        <Chip
          key={matcher}
          text={printable(matcher)}
          onRemove={() => update({ query: withoutMatcher(state.query, matcher) })}
        />
      ))}
      {state.transform.map((transform, index) => (
        <Chip key={index} text={describeTransform(transform, names?.get(transform))} onRemove={() => undo(index)} />
      ))}
    </nav>
  );
}
