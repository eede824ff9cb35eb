import { useRef } from "preact/hooks";
import type { Focus } from "../hooks/useFocus";
import { useKeys } from "../hooks/useKeys";
import { formatCount, formatShare } from "../model/format";
import type { Matches } from "../model/search";
import { ROOT, type Tree } from "../model/tree";
import { Icon } from "./Icon";

interface Props {
  text: string;
  tree: Tree;
  focus: Focus;
  onChange: (text: string) => void;
}

export function SearchBox({ text, tree, focus, onChange }: Props) {
  const input = useRef<HTMLInputElement>(null);

  useKeys({
    "/": () => {
      input.current?.focus();
      input.current?.select();
    },
  });

  function onKeyDown(event: KeyboardEvent) {
    if (event.key === "Enter") {
      focus.goToMatch(event.shiftKey ? -1 : 1);
    } else if (event.key === "Escape") {
      onChange("");
      input.current?.blur();
    }
  }

  return (
    <div class="search">
      <output aria-label="Matches" aria-live="off">
        {focus.matches && describeMatches(tree, focus.matches)}
      </output>
      <label>
        <Icon name="search" />
        <input
          ref={input}
          type="search"
          aria-label="Search functions"
          placeholder="Search functions"
          spellcheck={false}
          value={text}
          onInput={(event) => onChange(event.currentTarget.value)}
          onKeyDown={onKeyDown}
        />
        {text === "" && <kbd>/</kbd>}
      </label>
    </div>
  );
}

/** The callees that the server left out may hold more matches, and the words allow for that. */
function describeMatches(tree: Tree, matches: Matches): string {
  if (matches.nodes.size === 0) {
    return tree.isCut() ? "No matches large enough to show" : "No matches";
  }
  const share = formatShare(matches.weight, tree.total(ROOT));
  return `${tree.isCut() ? "At least " : ""}${share} in ${formatCount(matches.nodes.size, "match", "matches")}`;
}
