import type { FunctionReply } from "#replies";
import { formatShare, formatValue } from "../format";
import { symbolsCommand, TokenNote } from "../ui/commands";
import { Meter } from "../ui/Costs";
import { Amount } from "../ui/Estimate";
import { ShortList } from "../ui/ShortList";

/** The selected function's total by source line, or how to get that. Nothing, for a profile with no addresses. */
export function Lines({ reply }: { reply: FunctionReply }) {
  const { lines, without_dwarf: module, unit } = reply;
  const hasLines = lines.some(({ file }) => file !== null);
  if (!hasLines && !module) return null;
  const whole = reply.function.total;
  return (
    <section>
      <h3>Lines</h3>
      {hasLines && (
        <ShortList label="Lines" items={lines}>
          {({ file, line, self, total, total_interval }) => (
            <li key={`${file}:${line}`}>
              {file === null ? (
                <span
                  class="name unknown"
                  title="Time in counted callees has no line, nor has code with no DWARF"
                >
                  no line
                </span>
              ) : (
                <SourceLine file={file} line={line} />
              )}
              {self !== 0 && <small>{self === total ? "all" : formatValue(self, unit)} self</small>}
              <span class="number">
                <Amount value={total} interval={total_interval} unit={unit} />
              </span>
              <small class="share">{formatShare(total, whole)}</small>
              <Meter part={self} upTo={total} whole={whole} />
            </li>
          )}
        </ShortList>
      )}
      {module && (
        <p class="note">
          For {hasLines && "more "}lines and inlined calls,{" "}
          {module.build_id ? (
            <>
              send the DWARF from <code>-g</code> or a <code>-dbgsym</code> package:
            </>
          ) : (
            <>
              build with <code>-g -Wl,--build-id</code>, and run:
            </>
          )}
          <code class="command">{symbolsCommand(module.path)}</code>
        </p>
      )}
      {module && <TokenNote role="write" />}
    </section>
  );
}

export function SourceLine({ file, line }: { file: string; line: number | null }) {
  return (
    <span class="name source" title={`${file}:${line}`}>
      <span>{file.slice(file.lastIndexOf("/") + 1)}</span>:{line}
    </span>
  );
}
