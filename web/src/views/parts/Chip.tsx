import { Icon } from "./Icon";

/** One step of narrowing, which can be undone by itself. */
export function Chip({ text, onRemove }: { text: string; onRemove: () => void }) {
  return (
    <span class="chip">
      <span class="clipped" title={text}>
        {text}
      </span>
      <button type="button" class="quiet" aria-label={`Undo ${text}`} title="Undo" onClick={onRemove}>
        <Icon name="close" />
      </button>
    </span>
  );
}
