import { decodeDeleted, decodeProbe, type ProbesReply } from "#replies";
import { useEffect, useState } from "preact/hooks";
import { api, ApiError, decode, NotFound, UNREACHABLE } from "../api/requests";
import { refreshOne, useQuery } from "../api/useQuery";
import { authorization } from "../state/token";
import { useView } from "../state/useView";
import { splitValues, type Draft } from "./describe";

const POLL_INTERVAL_MS = 2000;

/** The service's probes. Each change rejects with an Error whose message is fit to show. */
export interface Probes extends ProbesReply {
  /** The admin token, if one has been typed. It is never stored, and goes with the service's dashboard. */
  token: string;
  setToken: (token: string) => void;
  add: (draft: Draft) => Promise<void>;
  end: (id: string) => Promise<void>;
}

export const lacksToken = (error: unknown) => error instanceof ApiError && [401, 403].includes(error.status);

/** Undefined until the server has listed them, and if the service is not `isProbeable`. */
export function useProbes(isProbeable: boolean): Probes | undefined {
  const view = useView();
  const { service } = view;
  const { data } = useQuery(isProbeable ? api.probes(service) : null);
  const [token, setToken] = useState("");

  // Their time runs out, whatever range is shown and whether or not uploads come.
  const needsPolling = Boolean(data?.probes.length) && !view.paused;
  useEffect(() => {
    if (!needsPolling) return undefined;
    const timer = setInterval(() => document.hidden || refreshOne(api.probes(service)), POLL_INTERVAL_MS);
    return () => clearInterval(timer);
  }, [needsPolling, service]);

  async function change(path: string, init: RequestInit, decoder: (body: unknown) => unknown) {
    const response = await fetch(`api/v1/${path}`, { ...init, headers: authorization(token) }).catch(() => {
      throw new Error(UNREACHABLE);
    });
    refreshOne(api.probes(service));
    decode(decoder, response.status, await response.json().catch(() => undefined));
  }

  return (
    data && {
      ...data,
      token,
      setToken,
      add(draft) {
        const body = JSON.stringify({ ...draft, service, values: splitValues(draft.values) });
        return change("probes", { method: "POST", body }, decodeProbe);
      },
      end: (id) =>
        change(`probes/${id}`, { method: "DELETE" }, decodeDeleted).catch((error: unknown) => {
          if (!(error instanceof NotFound)) throw error;
        }),
    }
  );
}
