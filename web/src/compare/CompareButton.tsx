import type { Deploy } from "#replies";
import { useEffect, useState } from "preact/hooks";
import { api, send } from "../api/requests";
import type { Query } from "../api/useQuery";
import { spanToRange, type Span } from "../state/range";
import { hint, useShortcuts } from "../state/shortcuts";
import { navigate, useView } from "../state/useView";
import type { View } from "../state/view";
import { Icon } from "../ui/Icon";
import { compareDeploy, describeDeploy } from "./deploys";
import { compareWithEarlier, type FindUploads } from "./earlier";

async function chooseSides(view: View, shown: Span, deploy: Deploy | undefined, cancel: AbortSignal) {
  if (deploy) return compareDeploy(view.match, deploy, shown);
  const findUploads: FindUploads = async (span) =>
    (await send(api.servicesIn({ ...view, ...spanToRange(span) }), cancel)).services[0];
  return compareWithEarlier(view, shown, findUploads, (await send(api.services(), cancel)).services);
}

/** A press waits until `shown` and the deploys are known, and lapses if the view changes meanwhile. */
export function CompareButton({ shown, deploys }: { shown: Span | undefined; deploys: Query<Deploy[]> }) {
  const view = useView();
  const [press, setPress] = useState<{ view: View; byDeploy: boolean; error?: string } | null>(null);
  const isWaiting = press?.view === view && !press.error;
  const isReady =
    shown !== undefined && (!press?.byDeploy || deploys.data !== undefined || deploys.error !== undefined);
  const deploy = deploys.data?.at(-1);

  useEffect(() => {
    if (!isWaiting || !isReady) return undefined;
    const wanted = new AbortController();
    chooseSides(view, shown, press.byDeploy ? deploy : undefined, wanted.signal).then(
      (sides) => wanted.signal.aborted || navigate(sides),
      (failure: unknown) =>
        wanted.signal.aborted || setPress({ ...press, error: (failure as Error).message }),
    );
    return () => wanted.abort();
    // eslint-disable-next-line react-hooks/exhaustive-deps -- A live page's next refresh must not start it again.
  }, [press, isWaiting, isReady]);

  const start = (byDeploy: boolean) => () => setPress({ view, byDeploy });
  useShortcuts({ compare: start(true), compareEarlier: start(false) });
  return (
    <>
      {press?.view === view && press.error && (
        <span class="note" role="alert">
          {press.error}
        </span>
      )}
      <button
        class={deploy ? "primary compare" : "compare"}
        title={hint("compare")}
        aria-busy={isWaiting}
        onClick={start(true)}
      >
        {isWaiting ? <span class="spinner" /> : <Icon name="compare" />}
        <span>{deploy ? describeDeploy(deploy) : "Compare"}</span>
      </button>
      {deploy && (
        <button
          class="compare earlier"
          title={hint("compareEarlier")}
          aria-label="Compare with the time before"
          onClick={start(false)}
        >
          <Icon name="clock" />
          <span>With the time before</span>
        </button>
      )}
    </>
  );
}
