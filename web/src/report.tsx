/** The offline report. The server inlines this beside the data. */
import { render } from "preact";
import { Fields } from "./api/json";
import { decodeProfile, decodeTop } from "./api/profiles";
import { type Report, ReportView } from "./views/ReportView";

function readReport(): Report {
  const data = new Fields(JSON.parse(document.getElementById("report-data")?.textContent ?? ""), "report");
  return {
    query: data.has("query") ? data.string("query") : "",
    tree: decodeProfile(data.object("tree")),
    inverted: decodeProfile(data.object("inverted")),
    top: decodeTop(data.object("top")),
  };
}

const app = document.getElementById("app") ?? document.body;
try {
  render(<ReportView report={readReport()} />, app);
} catch (error) {
  app.textContent = `This report is damaged: ${error instanceof Error ? error.message : error}`;
}
