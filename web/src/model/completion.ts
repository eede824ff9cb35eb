/** Completing a selector that is still being typed, and so does not parse. */
import { quote } from "./selector";

/** The word at the caret: the name of a label, or a value of `label`. */
export interface Slot {
  label: string | undefined;
  prefix: string;
  start: number;
  end: number;
}

/** The matchers that are complete, and then the one being typed. Strings are skipped whole, commas and all. */
const BEFORE_CARET =
  /^(\s*(?:[\w.-]*\s*\{)?(?:(?:[^"',{}]|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')*,)*\s*)([\w.]*)(\s*(?:=~|!~|!=|=)\s*)?("(?:[^"\\]|\\.)*|[^"'\s,{}=!~]*)$/s;

export function slotAt(text: string, caret: number): Slot | undefined {
  const [whole, head = "", name = "", operator, value = ""] = BEFORE_CARET.exec(text.slice(0, caret)) ?? [];
  if (whole === undefined || (operator === undefined && value !== "") || (operator !== undefined && name === "")) {
    return undefined;
  }
  const endOf = (rest: RegExp) => caret + (rest.exec(text.slice(caret))?.[0].length ?? 0);
  if (operator === undefined) {
    return { label: undefined, prefix: name, start: head.length, end: endOf(/^[\w.]*/) };
  }
  const isQuoted = value.startsWith('"');
  return {
    label: name,
    prefix: isQuoted ? value.slice(1).replace(/\\(.)/gs, "$1") : value,
    start: caret - value.length,
    end: endOf(isQuoted ? /^(?:[^"\\,}]|\\.)*"/s : /^[^,}]*/),
  };
}

/** Those that start with the prefix come before those that only hold it. */
export function suggest(words: readonly string[], prefix: string, limit: number): string[] {
  const place = (word: string) => word.toLowerCase().indexOf(prefix.toLowerCase());
  return [...words.filter((word) => place(word) === 0), ...words.filter((word) => place(word) > 0)].slice(0, limit);
}

/** Puts `word` into the slot, with the braces and the operator that it needs. */
export function complete(text: string, slot: Slot, word: string): { text: string; caret: number } {
  let before = text.slice(0, slot.start);
  let after = text.slice(slot.end);
  before = before.includes("{") ? before : `{${before}`;
  after = after.trimEnd().endsWith("}") ? after : `${after}}`;
  if (slot.label !== undefined) {
    before += quote(word);
  } else {
    before += /^\s*[=!]/.test(after) ? word : `${word}=`;
  }
  return { text: before + after, caret: before.length };
}
