/** Stores a profile that is dropped anywhere on the page, or chosen with a button. */
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { upload } from "../api/requests";
import { refreshNow } from "../api/useQuery";
import { formatValue } from "../format";
import { hint, useShortcuts } from "../state/shortcuts";
import { hasToken } from "../state/token";
import { navigate } from "../state/useView";
import { parseView } from "../state/view";
import { Dialog } from "../ui/Dialog";
import { Icon } from "../ui/Icon";
import { Warning } from "../ui/Message";

const CHOSEN = "emberline:file";

function offer(file: File | undefined): void {
  if (file) dispatchEvent(new CustomEvent(CHOSEN, { detail: file }));
}

export function ChooseFile() {
  const input = useRef<HTMLInputElement>(null);
  useShortcuts({ upload: () => input.current?.click() });
  return (
    <>
      <button title={hint("upload")} onClick={() => input.current?.click()}>
        <Icon name="upload" /> Upload a file
      </button>
      <input
        ref={input}
        type="file"
        hidden
        onChange={({ currentTarget }) => {
          offer(currentTarget.files?.[0]);
          currentTarget.value = "";
        }}
      />
    </>
  );
}

export function DropTarget() {
  const [file, setFile] = useState<File | null>(null);
  useLayoutEffect(() => {
    const mounted = new AbortController();
    const { signal } = mounted;
    const accept = (event: DragEvent) =>
      event.dataTransfer?.types.includes("Files") && event.preventDefault();
    addEventListener("dragover", accept, { signal });
    addEventListener("drop", accept, { signal });
    addEventListener("drop", (event) => offer(event.dataTransfer?.files[0]), { signal });
    addEventListener(CHOSEN, (event) => setFile((event as CustomEvent<File>).detail), { signal });
    return () => mounted.abort();
  }, []);
  return file && <UploadDialog key={file} file={file} onClose={() => setFile(null)} />;
}

function UploadDialog({ file, onClose }: { file: File; onClose: () => void }) {
  // An agent's file names its own service.
  const [service, setService] = useState(file.name.endsWith(".ember") ? "" : file.name.replace(/\..*/, ""));
  const [token, setToken] = useState("");
  const [state, setState] = useState<{ busy?: boolean; error?: string; warnings?: string[] }>({});

  async function send() {
    setState({ busy: true });
    const { url, warnings } = await upload(file, service.trim(), token.trim());
    refreshNow();
    navigate(parseView(new URL(url).search));
    if (warnings.length === 0) onClose();
    else setState({ warnings });
  }
  return (
    <Dialog title="Upload a profile" class="upload" onClose={onClose}>
      {state.error && <Warning>{state.error}</Warning>}
      {state.warnings?.map((warning) => <Warning key={warning}>Stored, but: {warning}</Warning>) ?? (
        <form
          onSubmit={(event) => {
            event.preventDefault();
            send().catch((failure: unknown) => setState({ error: (failure as Error).message }));
          }}
        >
          <p>
            <span class="name">{file.name}</span> <small>{formatValue(file.size, "bytes")}</small>
          </p>
          <label>
            Service
            <input
              autofocus
              placeholder="as the file says"
              value={service}
              onInput={(event) => setService(event.currentTarget.value)}
            />
          </label>
          {hasToken() && (
            <label>
              Write token
              <input
                type="password"
                placeholder="the one that you signed in with"
                value={token}
                onInput={(event) => setToken(event.currentTarget.value)}
              />
            </label>
          )}
          <button class="primary" disabled={state.busy}>
            Store and show
          </button>
        </form>
      )}
    </Dialog>
  );
}
