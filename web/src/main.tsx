import { render } from "preact";
import { App } from "./views/shell/App";

render(<App />, document.getElementById("app") ?? document.body);
