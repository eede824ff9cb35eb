import type { ComponentChildren } from "preact";

/** A line above the view about something that makes it less than the whole truth. */
export function Notice({ children }: { children: ComponentChildren }) {
  return (
    <p class="notice" role="status">
      {children}
    </p>
  );
}

/** An answer's warnings, but for those that are on the page already. */
export function Warnings({ of = [], except = [] }: { of?: readonly string[]; except?: readonly string[] }) {
  return (
    <>
      {[...new Set(of)]
        .filter((warning) => !except.includes(warning))
        .map((warning) => (
          <Notice key={warning}>{warning}</Notice>
        ))}
    </>
  );
}
