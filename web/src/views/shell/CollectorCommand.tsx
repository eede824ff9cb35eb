import { useRef, useState } from "preact/hooks";
import { routes } from "../../api/client";
import { useAnswer } from "../../hooks/useAnswer";
import { collectorCommand } from "../../model/command";

const STATUS_INTERVAL_MS = 2000;

/** The command to copy. A new `revision` may come from a restarted server, with another ingest port. */
export function CollectorCommand({ revision }: { revision: unknown }) {
  const status = useAnswer(routes.status, {}, revision, { intervalMs: STATUS_INTERVAL_MS });
  const code = useRef<HTMLElement>(null);
  const [label, setLabel] = useState("Copy");

  if (status.kind === "failed") {
    return <p class="problem">Cannot learn the address for collectors: {status.failure.message}</p>;
  }
  const command = status.kind === "ready" ? collectorCommand(status.value.ingest, location.hostname) : "";

  async function copy() {
    try {
      await navigator.clipboard.writeText(command);
      setLabel("Copied");
    } catch {
      // A page on plain HTTP has no clipboard, unless it is local.
      getSelection()?.selectAllChildren(code.current ?? document.body);
      setLabel("Press Ctrl+C");
    }
  }

  return (
    <div class="command">
      <code ref={code}>{command}</code>
      <button type="button" class="primary" disabled={command === ""} onClick={copy} onBlur={() => setLabel("Copy")}>
        {label}
      </button>
    </div>
  );
}
