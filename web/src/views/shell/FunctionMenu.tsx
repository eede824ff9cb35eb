import { useLayoutEffect, useRef } from "preact/hooks";
import { type Point, usePage } from "../../hooks/usePage";
import { ACTIONS } from "../../model/actions";
import type { Frame } from "../../model/tree";

const EDGE_GAP = 8;

export function FunctionMenu({ frame, at, onClose }: { frame: Frame; at: Point; onClose: () => void }) {
  const { state, update } = usePage();
  const menu = useRef<HTMLDivElement>(null);
  const items = ACTIONS.flatMap(({ key, label, change }) => {
    const changed = change(state, frame);
    return changed === undefined ? [] : [{ key, label, run: () => update(changed) }];
  });
  // A page on plain HTTP has no clipboard, unless it is local.
  if (isSecureContext) {
    items.push({
      key: "y",
      label: "Copy its name",
      run: () => navigator.clipboard.writeText(frame.name).catch(() => {}),
    });
  }

  useLayoutEffect(() => {
    const element = menu.current;
    const opener = document.activeElement;
    if (element !== null) {
      const { offsetWidth, offsetHeight } = element;
      const top = at.clientY + offsetHeight + EDGE_GAP <= innerHeight ? at.clientY : at.clientY - offsetHeight;
      element.style.left = `${Math.max(0, Math.min(at.clientX, innerWidth - offsetWidth - EDGE_GAP))}px`;
      element.style.top = `${Math.max(0, top)}px`;
      element.focus();
    }
    return () => opener instanceof HTMLElement && document.activeElement === element && opener.focus();
  }, [at]);

  function choose(run: () => void) {
    onClose();
    run();
  }

  function onKeyDown(event: KeyboardEvent) {
    const buttons = [...(menu.current?.querySelectorAll("button") ?? [])];
    const index = event.target instanceof HTMLButtonElement ? buttons.indexOf(event.target) : -1;
    const item = event.ctrlKey || event.metaKey ? undefined : items.find(({ key }) => key === event.key);
    if (item !== undefined) {
      choose(item.run);
    } else if (event.key === "ArrowDown") {
      buttons[(index + 1) % buttons.length]?.focus();
    } else if (event.key === "ArrowUp") {
      buttons.at(Math.max(index, 0) - 1)?.focus();
    } else if (event.key === "Escape" || event.key === "Tab") {
      onClose();
    } else {
      return;
    }
    event.preventDefault();
  }

  return (
    <div
      class="menu"
      ref={menu}
      role="menu"
      aria-label={frame.name}
      tabIndex={-1}
      onKeyDown={onKeyDown}
      onContextMenu={(event) => event.preventDefault()}
      onFocusOut={({ currentTarget, relatedTarget }) =>
        currentTarget.contains(relatedTarget as Node | null) || onClose()
      }
    >
      <p class="name clipped" aria-hidden="true">
        {frame.name}
      </p>
      {items.map(({ key, label, run }) => (
        // Safari gives a clicked button no focus, which would close the menu before the click.
        <button
          key={key}
          type="button"
          role="menuitem"
          onMouseDown={(event) => event.preventDefault()}
          onClick={() => choose(run)}
        >
          {label}
          <kbd>{key}</kbd>
        </button>
      ))}
    </div>
  );
}
