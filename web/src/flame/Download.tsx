import { useMemo, useState } from "preact/hooks";
import { api, download, exportUrl } from "../api/requests";
import { withFixedTimes } from "../state/fixedTimes";
import { isRelative, serverNow } from "../state/range";
import { hint, useShortcuts } from "../state/shortcuts";
import { useView } from "../state/useView";
import { isComparing } from "../state/view";
import { curlCommand, pprofCommand, TokenNote } from "../ui/commands";
import { Dialog } from "../ui/Dialog";
import { IconButton } from "../ui/Icon";
import { Warning } from "../ui/Message";

/** The parts of the view, besides its selection, that a file can have. */
const OPTIONS = ["search", "invert", "fold"] as const;
type Option = (typeof OPTIONS)[number];
const WITHOUT: Record<Option, string> = { search: "all paths", invert: "not inverted", fold: "not folded" };

interface Format {
  format: string;
  label: string;
  use: string;
  takes: readonly Option[];
}

const PPROF: Format = {
  format: "pprof",
  label: "pprof",
  use: "For go tool pprof, with source lines",
  takes: ["search"],
};
const FORMATS: Format[] = [
  { format: "svg", label: "SVG", use: "A flame graph in one file, with zoom and search", takes: OPTIONS },
  PPROF,
  { format: "speedscope", label: "speedscope", use: "For the speedscope viewer", takes: OPTIONS },
  { format: "folded", label: "Folded stacks", use: "A line of text for each call path", takes: OPTIONS },
  { format: "llvm-sample", label: "LLVM sample profile", use: "For clang's -fprofile-sample-use", takes: [] },
];

const NO_DATA = "There is nothing to export: this selection has no data.";
const NO_MATCH = "There is nothing to export: no path matches the search.";

/** Long enough for any browser to have started reading it. */
const BLOB_LIFE_MS = 60_000;

function save(file: File): void {
  if (file.size === 0) throw new Error(NO_DATA);
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: file.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), BLOB_LIFE_MS);
}

interface Props {
  isEmpty: boolean;
  hasNoMatch: boolean;
}

export function Download(props: Props) {
  const [open, setOpen] = useState(false);
  useShortcuts({ download: () => setOpen(true) });
  return (
    <>
      <IconButton icon="download" label={hint("download")} onClick={() => setOpen(true)} />
      {open && <Formats {...props} onClose={() => setOpen(false)} />}
    </>
  );
}

/** The file is fetched, not linked to, so that an error can be shown. */
function Formats({ isEmpty, hasNoMatch, onClose }: Props & { onClose: () => void }) {
  const live = useView();
  // A command that is copied shows the same a day later.
  const view = useMemo(() => (isRelative(live) ? withFixedTimes(live, serverNow()) : live), [live]);
  const [busy, setBusy] = useState("");
  const [error, setError] = useState("");
  const [chosen, setChosen] = useState<readonly Option[]>(OPTIONS.filter((option) => view[option]));

  const shown = isComparing(view) ? api.compare(view) : view.function ? api.function(view) : api.top(view);
  const nothing = isEmpty ? NO_DATA : hasNoMatch && chosen.includes("search") ? NO_MATCH : "";

  function urlOf({ format, takes }: Format): string {
    const has = (option: Option) => takes.includes(option) && chosen.includes(option);
    return exportUrl(
      { ...view, search: has("search") ? view.search : "", invert: has("invert"), fold: has("fold") },
      format,
    );
  }
  function choose(format: Format) {
    setBusy(format.format);
    setError("");
    download(urlOf(format))
      .then(save)
      .then(onClose, (failure: unknown) => setError((failure as Error).message))
      .finally(() => setBusy(""));
  }
  return (
    <Dialog
      title={isComparing(view) ? "Export the current side" : "Export this selection"}
      class="download"
      onClose={onClose}
    >
      {(nothing || error) && <Warning>{nothing || error}</Warning>}
      <Options chosen={chosen} onChange={setChosen} />
      <div class="formats">
        {FORMATS.map((each, index) => {
          const lacks = chosen.filter((option) => !each.takes.includes(option));
          return (
            <button
              key={each.format}
              autofocus={index === 0}
              disabled={nothing !== ""}
              onClick={() => busy || choose(each)}
            >
              <strong>{each.label}</strong>
              <span class="note">
                {each.use}
                {lacks.length > 0 && <em>{lacks.map((option) => WITHOUT[option]).join(", ")}</em>}
              </span>
              {busy === each.format && <span class="spinner" />}
            </button>
          );
        })}
      </div>
      <Copyable label="Copy as curl" command={curlCommand(`${shown.url}&format=text`)} />
      <Copyable label="Copy for pprof" command={pprofCommand(urlOf(PPROF))} />
      <TokenNote role="read" />
    </Dialog>
  );
}

/** Those that the view has. */
function Options({ chosen, onChange }: { chosen: readonly Option[]; onChange: (chosen: Option[]) => void }) {
  const view = useView();
  const labels = {
    search: `Only the paths that match “${view.search}”`,
    invert: "Inverted",
    fold: "Recursion folded",
  };
  const toggle = (option: Option) =>
    onChange(OPTIONS.filter((each) => chosen.includes(each) !== (each === option)));
  return (
    <div class="export-options">
      {OPTIONS.filter((option) => view[option]).map((option) => (
        <label key={option}>
          <input type="checkbox" checked={chosen.includes(option)} onChange={() => toggle(option)} />
          {labels[option]}
        </label>
      ))}
      {view.zoom && <p class="note">The file is not cut down to the zoom.</p>}
    </div>
  );
}

/** Over plain HTTP, browsers let only a page on the same machine write to the clipboard. A click selects the text. */
function Copyable({ label, command }: { label: string; command: string }) {
  const [copied, setCopied] = useState("");
  return (
    <div class="copyable">
      <pre>{command}</pre>
      {isSecureContext && (
        <button onClick={() => void navigator.clipboard.writeText(command).then(() => setCopied(command))}>
          {copied === command ? "Copied" : label}
        </button>
      )}
    </div>
  );
}
