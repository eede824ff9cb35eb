import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { labelValuesRoute, routes } from "../../api/client";
import { useAnswer } from "../../hooks/useAnswer";
import { complete, slotAt, suggest } from "../../model/completion";
import { shownValue } from "../../model/load";
import type { Range } from "../../model/range";
import { printable } from "../../model/text";

interface Props {
  label: string;
  placeholder: string;
  query: string;
  /** Where completions are looked for. */
  range: Range;
  isInvalid: boolean;
  onSubmit: (query: string) => void;
}

const MOST_SUGGESTIONS = 12;
/** The server does not list these, since only single samples have them. */
const THREAD_LABELS = ["pid", "process", "thread", "tid"];

/** Completes labels and their values. Enter takes the marked suggestion, or else applies the selector. */
export function SelectorField({ label, placeholder, query, range, isInvalid, onSubmit }: Props) {
  const id = useId();
  const input = useRef<HTMLInputElement>(null);
  const [draft, setDraft] = useState(query);
  /** Undefined while the list is closed. */
  const [caret, setCaret] = useState<number>();
  const [marked, setMarked] = useState(-1);
  useLayoutEffect(() => setDraft(query), [query]);

  const slot = caret === undefined ? undefined : slotAt(draft, caret);
  const route = slot?.label === undefined ? routes.labels : labelValuesRoute(slot.label);
  const words = shownValue(
    useAnswer(route, slot && { from: range.from, until: range.until }, 0, { scope: route.path }),
  );
  const known = words && slot?.label === undefined ? [...words, ...THREAD_LABELS] : words;
  const suggestions = slot && known ? suggest([...new Set(known)], slot.prefix, MOST_SUGGESTIONS) : [];

  function follow({ value, selectionStart }: HTMLInputElement) {
    setDraft(value);
    setCaret(selectionStart ?? undefined);
    setMarked(-1);
  }

  function accept(word: string) {
    if (slot !== undefined && input.current !== null) {
      const completed = complete(draft, slot, word);
      input.current.value = completed.text;
      input.current.setSelectionRange(completed.caret, completed.caret);
      follow(input.current);
    }
  }

  function onKeyDown(event: KeyboardEvent & { currentTarget: HTMLInputElement }) {
    const word = suggestions[marked];
    if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      const count = Math.max(suggestions.length, 1);
      setCaret(event.currentTarget.selectionStart ?? undefined);
      setMarked(event.key === "ArrowDown" ? (marked + 1) % count : (Math.max(marked, 0) + count - 1) % count);
    } else if ((event.key === "Enter" || event.key === "Tab") && word !== undefined) {
      accept(word);
    } else if (event.key === "Enter") {
      setCaret(undefined);
      onSubmit(draft.trim());
    } else if (event.key === "Escape" && suggestions.length === 0) {
      setDraft(query);
      event.currentTarget.blur();
    } else {
      // The list would be for the wrong word once the caret has moved.
      if (/^(Escape|Arrow|Home|End)/.test(event.key)) {
        setCaret(undefined);
      }
      return;
    }
    event.preventDefault();
  }

  return (
    <div class="selector field">
      <input
        ref={input}
        role="combobox"
        aria-label={label}
        aria-invalid={isInvalid}
        aria-autocomplete="list"
        aria-expanded={suggestions.length > 0}
        aria-controls={id}
        aria-activedescendant={suggestions[marked] === undefined ? undefined : `${id}-${marked}`}
        placeholder={placeholder}
        autocomplete="off"
        spellcheck={false}
        value={draft}
        onInput={(event) => follow(event.currentTarget)}
        onClick={(event) => follow(event.currentTarget)}
        onBlur={() => setCaret(undefined)}
        onKeyDown={onKeyDown}
      />
      <div class="popup" id={id} role="listbox" aria-label="Suggestions" hidden={suggestions.length === 0}>
        {suggestions.map((word, index) => (
          // biome-ignore lint/a11y/useFocusableInteractive: the field keeps the focus and names its active option.
          <div
            key={word}
            id={`${id}-${index}`}
            class="clipped"
            role="option"
            aria-selected={index === marked}
            onMouseDown={(event) => {
              event.preventDefault();
              accept(word);
            }}
          >
            {printable(word)}
          </div>
        ))}
      </div>
    </div>
  );
}
