import { useState } from "preact/hooks";
import { api, download, exportUrl } from "../api/requests";
import { shellWord } from "../format";
import { hint, useShortcuts } from "../state/shortcuts";
import { hasToken } from "../state/token";
import { useView } from "../state/useView";
import { isComparing } from "../state/view";
import { Dialog } from "../ui/Dialog";
import { IconButton } from "../ui/Icon";
import { Warning } from "../ui/Message";

const FORMATS = [
  { format: "svg", label: "SVG", use: "A flame graph in one file, with zoom and search" },
  { format: "pprof", label: "pprof", use: "For go tool pprof, with source lines" },
  { format: "speedscope", label: "speedscope", use: "For the speedscope viewer" },
  { format: "folded", label: "Folded stacks", use: "A line of text for each call path" },
  { format: "llvm-sample", label: "LLVM sample profile", use: "For clang's -fprofile-sample-use" },
];

/** The token itself is never shown. */
const BEARER = '-H "Authorization: Bearer $EMBERLINE_TOKEN" ';

const absolute = (url: string) => shellWord(new URL(url, location.href).href);

/** Long enough for any browser to have started reading it. */
const BLOB_LIFE_MS = 60_000;

function save(file: File): void {
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: file.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), BLOB_LIFE_MS);
}

export function Download() {
  const [open, setOpen] = useState(false);
  useShortcuts({ download: () => setOpen(true) });
  return (
    <>
      <IconButton icon="download" label={hint("download")} onClick={() => setOpen(true)} />
      {open && <Formats onClose={() => setOpen(false)} />}
    </>
  );
}

/** The file is fetched, not linked to, so that a refusal can show its cause. */
function Formats({ onClose }: { onClose: () => void }) {
  const view = useView();
  const [busy, setBusy] = useState("");
  const [error, setError] = useState("");

  const shown = isComparing(view) ? api.compare(view) : view.function ? api.function(view) : api.top(view);

  function choose(format: string) {
    setBusy(format);
    setError("");
    download(exportUrl(view, format))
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
      {error && <Warning>{error}</Warning>}
      <div class="formats">
        {FORMATS.map(({ format, label, use }, index) => (
          <button key={format} autofocus={index === 0} onClick={() => busy || choose(format)}>
            <strong>{label}</strong>
            <span class="note">{use}</span>
            {busy === format && <span class="spinner" />}
          </button>
        ))}
      </div>
      <Copyable
        label="Copy as curl"
        command={`curl ${hasToken() ? BEARER : ""}${absolute(`${shown.url}&format=text`)}`}
      />
      <Copyable label="Copy for pprof" command={`go tool pprof ${absolute(exportUrl(view, "pprof"))}`} />
    </Dialog>
  );
}

/** Over plain HTTP, browsers let only a page on the same machine write to the clipboard. A click selects the text. */
function Copyable({ label, command }: { label: string; command: string }) {
  const [copied, setCopied] = useState(false);
  return (
    <div class="copyable">
      <pre>{command}</pre>
      {isSecureContext && (
        <button onClick={() => void navigator.clipboard.writeText(command).then(() => setCopied(true))}>
          {copied ? "Copied" : label}
        </button>
      )}
    </div>
  );
}
