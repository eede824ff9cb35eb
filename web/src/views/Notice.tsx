import type { ComponentChildren } from "preact";

/** A line above the view about something that makes it less than the whole truth. */
export function Notice({ children }: { children: ComponentChildren }) {
  return (
    <p class="notice" role="status">
      {children}
    </p>
  );
}
