/** The files of an upload, the fields that describe them, and what has become of each. */
import { formatValue, plural } from "../format";
import { hasToken } from "../state/token";
import { navigate } from "../state/useView";
import { Dialog } from "../ui/Dialog";
import { ViewLink } from "../ui/Link";
import { Warning } from "../ui/Message";
import { TokenField } from "../ui/TokenField";
import { describeBatch, isStored, viewOfEntry, type Entry } from "./batch";
import { FIELDS, reword, type Field, type Options } from "./options";
import { comparisonOfPair, describeMismatch } from "./pair";
import type { Batch } from "./useBatch";

const RARE_FIELDS = ["metric", "unit", "rate", "aggregation", "from", "shift"] as const;

interface Props {
  batch: Batch;
  options: Options;
  onChange: (options: Options) => void;
  /** With `isPair`, the two files are then compared. */
  onSend: (isPair: boolean) => void;
  onClose: () => void;
}

export function UploadDialog(props: Props) {
  const { entries } = props.batch;
  const title = entries.length === 1 ? "Upload a profile" : `Upload ${entries.length} profiles`;
  return (
    <Dialog title={title} class="upload" onClose={props.onClose}>
      <ul aria-label="Files" tabIndex={entries.length > 1 ? 0 : undefined}>
        {entries.map((entry) => (
          <FileRow key={entry.retryKey} entry={entry} onShow={props.onClose} />
        ))}
      </ul>
      {entries.every(isStored) ? <Result {...props} /> : <Form {...props} />}
    </Dialog>
  );
}

function FileRow({ entry, onShow }: { entry: Entry; onShow: () => void }) {
  const { name, size } = entry.file;
  return (
    <li aria-label={name}>
      <span class="name">{name}</span>
      <small>{formatValue(size, "bytes")}</small>
      {entry.state === "sending" && (
        // With no value once all is sent: how long the server takes to read it is not known.
        <progress aria-label="Sent" max={size} {...(entry.sentBytes < size && { value: entry.sentBytes })} />
      )}
      {entry.state === "failed" && <Warning>Not stored: {reword(entry.reason)}</Warning>}
      {entry.state === "stored" && (
        <>
          <p class="note" onClickCapture={({ target }) => target instanceof HTMLAnchorElement && onShow()}>
            {entry.receipt.duplicate ? "Was already stored" : "Stored"} under{" "}
            <ViewLink to={viewOfEntry(entry)}>{entry.receipt.service}</ViewLink>
          </p>
          {entry.receipt.warnings.map((warning) => (
            <Warning key={warning}>Stored, but: {reword(warning)}</Warning>
          ))}
        </>
      )}
    </li>
  );
}

function Form({ batch, options, onChange, onSend }: Props) {
  const { entries, isSending, suggestedService } = batch;
  const left = entries.filter((entry) => !isStored(entry)).length;
  const values = { service: suggestedService, ...options };
  const field = (name: Field, placeholder = FIELDS[name].example) => (
    <label key={name}>
      {FIELDS[name].label}
      <input
        autofocus={name === "service"}
        readOnly={isSending}
        spellcheck={false}
        placeholder={placeholder}
        value={values[name] ?? ""}
        onInput={(event) => onChange({ ...options, [name]: event.currentTarget.value })}
      />
    </label>
  );
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        if (!isSending) onSend(false);
      }}
    >
      {field("service", entries.length === 1 ? "the file's own name" : "each file's own name")}
      {field("labels")}
      {hasToken() && (
        <>
          <label>
            Write token
            <TokenField value={options.token} onChange={(token) => onChange({ ...options, token })} />
          </label>
          <p class="note">
            It is in the file <code>write</code> that <code>emberline tokens</code> made. It is not needed if
            you signed in as admin.
          </p>
        </>
      )}
      <details>
        <summary>Units and dates, if the file does not give them</summary>
        <div>{RARE_FIELDS.map((name) => field(name))}</div>
      </details>
      {isSending ? (
        <button key="stop" type="button" onClick={batch.stop}>
          Stop
        </button>
      ) : (
        <footer>
          <button class="primary">
            {entries.length === 1 ? "Store and show" : `Store ${plural(left, "file")}`}
          </button>
          {entries.length === 2 && (
            <button type="button" onClick={() => onSend(true)}>
              Store and compare
            </button>
          )}
        </footer>
      )}
    </form>
  );
}

function Result({ batch, onClose }: Props) {
  const comparison = comparisonOfPair(batch.entries);
  // Only files that were sent to be compared have labels of their own.
  const mismatch = batch.entries.some(({ labels }) => labels) && describeMismatch(batch.entries);
  return (
    <footer>
      {mismatch && <Warning>{mismatch}</Warning>}
      <p role="status">{describeBatch(batch.entries)}</p>
      {comparison && (
        <button
          onClick={() => {
            navigate(comparison);
            onClose();
          }}
        >
          Compare them
        </button>
      )}
      <button class="primary" ref={(button) => button?.focus()} onClick={onClose}>
        Done
      </button>
    </footer>
  );
}
