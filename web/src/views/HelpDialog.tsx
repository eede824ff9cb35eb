import { Dialog } from "./Dialog";

const SHORTCUTS: [keys: string[], action: string][] = [
  [["↑", "↓"], "Select the caller, or the heaviest callee"],
  [["←", "→"], "Select along the row"],
  [["+"], "Zoom to the selection (or double-click)"],
  [["-"], "Zoom out one step"],
  [["0"], "Show the whole graph"],
  [["/"], "Search"],
  [["Enter"], "Next match; with Shift, the previous one"],
  [["Esc"], "Clear the search, then the selection"],
  [["p"], "Pause or resume"],
  [["t"], "Switch between light and dark"],
  [["?"], "Show this list"],
];

export function HelpDialog({ onClose }: { onClose: () => void }) {
  return (
    <Dialog title="Keyboard shortcuts" onClose={onClose}>
      <dl class="shortcuts">
        {SHORTCUTS.map(([keys, action]) => (
          <div key={action}>
            <dt>
              {keys.map((key) => (
                <kbd key={key}>{key}</kbd>
              ))}
            </dt>
            <dd>{action}</dd>
          </div>
        ))}
      </dl>
    </Dialog>
  );
}
