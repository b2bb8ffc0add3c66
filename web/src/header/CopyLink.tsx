import { useState } from "preact/hooks";
import { withFixedTimes } from "../state/fixedTimes";
import { serverNow } from "../state/range";
import { hint, useShortcuts } from "../state/shortcuts";
import { useView } from "../state/useView";
import { viewUrl, type View } from "../state/view";
import { IconButton } from "../ui/Icon";

/** Copies a link to what is on the screen now. The page itself stays live. */
export function CopyLink({ dataEndMs }: { dataEndMs: number | undefined }) {
  const view = useView();
  const [copied, setCopied] = useState<View | null>(null);

  async function copy() {
    const fixed = withFixedTimes(view, serverNow(), dataEndMs);
    const link = new URL(viewUrl(fixed), location.href).href;
    try {
      await navigator.clipboard.writeText(link);
      setCopied(view);
    } catch {
      // Over plain HTTP, only a page on the same machine has a clipboard.
      prompt("Copy this link", link);
    }
  }
  useShortcuts({ copyLink: () => void copy() });
  const isCopied = copied === view;
  return (
    <IconButton
      icon={isCopied ? "check" : "link"}
      label={isCopied ? "Link copied" : hint("copyLink")}
      onClick={() => void copy()}
    />
  );
}
