import { render } from "preact";
import { App } from "./App";
import { initTheme } from "./state/theme";
import { followOtherTabs } from "./state/token";
import "./styles/theme.css";
import "./styles/base.css";
import "./styles/layout.css";
import "./styles/header.css";
import "./styles/flame.css";
import "./styles/charts.css";
import "./styles/lists.css";
import "./styles/compare.css";
import "./styles/overview.css";
import "./styles/upload.css";
import "./styles/probes.css";

initTheme();
followOtherTabs();
render(<App />, document.body);
