import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { formatState, parseState, type State } from "../model/state";

/** A "step" is one that Back undoes. A "tweak", such as a typed letter, only amends the present one. */
export type Update = (change: Partial<State>, kind?: "step" | "tweak") => void;

/** Browsers limit how often a page may rewrite its address, and a held arrow key would get there. */
const TWEAK_DELAY_MS = 120;

/** The dashboard's state, kept in the address bar. */
export function useLinkedState(): [State, Update] {
  const [state, setState] = useState(() => parseState(location));
  const latest = useRef(state);
  const tweakTimer = useRef<number | undefined>(undefined);

  useEffect(() => {
    function follow() {
      clearTimeout(tweakTimer.current);
      latest.current = parseState(location);
      setState(latest.current);
    }
    addEventListener("popstate", follow);
    return () => removeEventListener("popstate", follow);
  }, []);

  const update = useCallback<Update>((change, kind = "step") => {
    const before = formatState(latest.current);
    latest.current = { ...latest.current, ...change };
    const after = formatState(latest.current);
    if (after === before) {
      return;
    }

    setState(latest.current);
    clearTimeout(tweakTimer.current);
    if (kind === "step") {
      history.replaceState(null, "", before);
      history.pushState(null, "", after);
    } else {
      tweakTimer.current = setTimeout(() => history.replaceState(null, "", after), TWEAK_DELAY_MS);
    }
  }, []);

  return [state, update];
}
