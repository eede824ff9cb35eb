import type { Connection } from "../../api/live";
import { followsNow } from "../../model/range";
import type { State } from "../../model/state";
import { Icon } from "../parts/Icon";

const CONNECTION_LABELS: Record<Connection, string> = {
  connecting: "Connecting",
  open: "Live",
  reconnecting: "Reconnecting",
  closed: "Stopped",
};

interface Props {
  state: State;
  connection: Connection;
  onClick: () => void;
}

/** Says whether the graph is moving, and starts or stops it. */
export function LiveButton({ state, connection, onClick }: Props) {
  const isPaused = state.paused !== undefined;
  const isMoving = !isPaused && followsNow(state);
  const label = isMoving ? CONNECTION_LABELS[connection] : isPaused ? "Paused" : "Go live";
  const action = isMoving ? "Pause" : isPaused ? "Resume" : "Return to the present";

  return (
    <button type="button" class="live" title={`${action} (p)`} onClick={onClick}>
      <span class={`lamp ${isMoving ? connection : ""}`} />
      {label}
      <Icon name={isMoving ? "pause" : "play"} />
    </button>
  );
}
