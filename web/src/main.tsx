import { render } from "preact";
import "./styles/base.css";

render(<h1>Emberline</h1>, document.body);
