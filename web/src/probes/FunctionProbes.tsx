/** The buttons that have the running processes count the selected function, and its probes. */
import type { FunctionRow } from "#replies";
import { useState } from "preact/hooks";
import { hint, useShortcuts } from "../state/shortcuts";
import { useView } from "../state/useView";
import { Warning } from "../ui/Message";
import { draftFor, isAbout } from "./describe";
import { AddDialog } from "./ProbeDialog";
import { ProbeList } from "./ProbeList";
import { lacksToken, type Probes } from "./useProbes";

export function FunctionProbes({ probes, fn }: { probes: Probes; fn: FunctionRow }) {
  const draft = draftFor(fn, useView().match);
  const [askingFor, setAskingFor] = useState<"values" | "token" | null>(null);
  const [error, setError] = useState("");
  const own = probes.probes.filter((probe) => isAbout(probe, fn));
  const needsCount = (fn.calls === null || fn.partial) && !own.some(({ match }) => match === draft.match);

  function count() {
    setError("");
    probes.add(draft).catch((failure: unknown) => {
      if (lacksToken(failure)) setAskingFor("token");
      else setError((failure as Error).message);
    });
  }
  useShortcuts({ count, probe: () => setAskingFor("values") });

  return (
    <>
      <div class="actions probe-actions">
        {needsCount && (
          <button class="primary" title={hint("count")} onClick={count}>
            Count
          </button>
        )}
        <button title={hint("probe")} onClick={() => setAskingFor("values")}>
          {probes.takes_values ? "Add values…" : "Probe…"}
        </button>
      </div>
      {error && <Warning>{error}</Warning>}
      <ProbeList probes={probes} shown={own} />
      {askingFor && (
        <AddDialog
          probes={probes}
          first={draft}
          asksForValues={askingFor === "values"}
          onClose={() => setAskingFor(null)}
        />
      )}
    </>
  );
}
