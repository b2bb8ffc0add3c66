import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { hint, useShortcuts } from "../state/shortcuts";
import { toggleTheme } from "../state/theme";
import { forgetToken, hasToken, useSignInPrompt } from "../state/token";
import { navigate } from "../state/useView";
import { parseView } from "../state/view";
import { IconButton } from "../ui/Icon";
import { ViewLink } from "../ui/Link";
import { ChooseFiles } from "../upload/Uploader";
import { Help } from "./Help";

const OVERVIEW = parseView("?overview=1");

/** The bar across the top. Its children are the pickers, once there is something to pick. */
export function Header({ children }: { children?: ComponentChildren }) {
  const [helping, setHelping] = useState(false);
  const mayRead = useSignInPrompt() === null;
  const help = () => setHelping(true);
  useShortcuts({ help, theme: toggleTheme, overview: () => navigate(OVERVIEW) });
  return (
    <header class="top-bar">
      <h1>
        <ViewLink to={OVERVIEW} title={hint("overview")}>
          <img src="favicon.svg" alt="" width={22} height={22} />
          Emberline
        </ViewLink>
      </h1>
      <div class="pickers">{children}</div>
      <span class="button-group">
        {mayRead && <ChooseFiles class="quiet" label="Upload" />}
        {hasToken() && (
          <button class="quiet" onClick={forgetToken}>
            Sign out
          </button>
        )}
        <IconButton icon="moon" label={hint("theme")} onClick={toggleTheme} />
        <IconButton icon="help" label="Keys (?)" onClick={help} />
      </span>
      {helping && <Help onClose={() => setHelping(false)} />}
    </header>
  );
}
