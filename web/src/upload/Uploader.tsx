/** Takes the profiles that are dropped anywhere on the page, or chosen with a button. */
import { createRef } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { hint, useShortcuts } from "../state/shortcuts";
import { navigate } from "../state/useView";
import { Icon, IconButton } from "../ui/Icon";
import { describeBatch, isStored, viewOfBatch } from "./batch";
import { NO_OPTIONS } from "./options";
import { comparisonOfPair } from "./pair";
import { UploadDialog } from "./UploadDialog";
import { useBatch } from "./useBatch";

const picker = createRef<HTMLInputElement>();
const chooseFiles = () => picker.current?.click();

export function ChooseFiles({ label, class: className }: { label: string; class?: string }) {
  return (
    <button class={className} title={hint("upload")} onClick={chooseFiles}>
      <Icon name="upload" /> {label}
    </button>
  );
}

function useDrop(onDrop: (files: File[]) => void): void {
  useLayoutEffect(() => {
    const mounted = new AbortController();
    const { signal } = mounted;
    const accept = (event: DragEvent) =>
      event.dataTransfer?.types.includes("Files") && event.preventDefault();
    addEventListener("dragover", accept, { signal });
    addEventListener("drop", accept, { signal });
    addEventListener("drop", (event) => onDrop([...(event.dataTransfer?.files ?? [])]), { signal });
    return () => mounted.abort();
  }, [onDrop]);
}

/** Sending goes on when the dialog is closed, and a notice in the corner then tells how it went. */
export function Uploader() {
  const batch = useBatch();
  const [options, setOptions] = useState(NO_OPTIONS);
  const [isOpen, setOpen] = useState(false);
  const isOpenNow = useRef(false);
  isOpenNow.current = isOpen;

  function offer(files: File[]) {
    if (files.length === 0) return;
    // The token is the same for the next files. What was said about the last ones is not.
    if (batch.add(files) === "replaced") setOptions({ ...NO_OPTIONS, token: options.token });
    setOpen(true);
  }
  function dismiss() {
    setOpen(false);
    batch.clear();
  }
  async function send(isPair: boolean) {
    const entries = await batch.send(options, isPair);
    if (!isOpenNow.current || !entries.every(isStored)) return;
    const comparison = isPair ? comparisonOfPair(entries) : undefined;
    navigate(comparison ?? viewOfBatch(entries));
    const hasWarnings = entries.some(({ receipt }) => receipt.warnings.length > 0);
    if ((comparison || entries.length === 1) && !hasWarnings) dismiss();
  }
  useDrop(offer);
  useShortcuts({ upload: chooseFiles });

  return (
    <>
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget }) => {
          offer([...(currentTarget.files ?? [])]);
          currentTarget.value = "";
        }}
      />
      {isOpen && (
        <UploadDialog
          batch={batch}
          options={options}
          onChange={setOptions}
          onSend={(isPair) => void send(isPair)}
          onClose={batch.isSending ? () => setOpen(false) : dismiss}
        />
      )}
      {!isOpen && batch.entries.length > 0 && (
        <aside class="upload-notice" aria-label="Upload">
          {batch.isSending && <span class="spinner" />}
          <p role="status">{describeBatch(batch.entries)}</p>
          <button onClick={() => setOpen(true)}>Details</button>
          {!batch.isSending && <IconButton icon="close" label="Dismiss" onClick={dismiss} />}
        </aside>
      )}
    </>
  );
}
