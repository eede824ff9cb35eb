import { useKeys } from "../../hooks/useKeys";
import { usePage } from "../../hooks/usePage";
import { NO_PLACE } from "../../model/state";
import { Segments } from "./Choice";

export function DirectionSwitch() {
  const { state, update } = usePage();
  const choose = (inverted: boolean) => inverted !== state.inverted && update({ ...NO_PLACE, inverted });
  useKeys({ i: () => choose(!state.inverted) });

  return (
    <Segments
      label="Direction"
      value={state.inverted}
      options={[
        [false, "Top-down"],
        [true, state.view === "tree" ? "Bottom-up" : "Inverted"],
      ]}
      onChange={choose}
    />
  );
}
