import { useEffect } from "preact/hooks";
import { api } from "./api/requests";
import { refreshNow, useAutoRefresh, useQuery } from "./api/useQuery";
import { Dashboard } from "./Dashboard";
import { formatAge } from "./format";
import { Header } from "./header/Header";
import { Pickers } from "./header/Pickers";
import { Overview } from "./overview/Overview";
import { Welcome } from "./overview/Welcome";
import { SignIn } from "./SignIn";
import { isLive, serverNow } from "./state/range";
import { useShortcuts } from "./state/shortcuts";
import { useSignInPrompt } from "./state/token";
import { navigate, useLocationView, ViewContext } from "./state/useView";
import { openingView } from "./state/view";
import { Failure, Loading, Warning } from "./ui/Message";
import { Uploader } from "./upload/Uploader";

export function App() {
  const signInPrompt = useSignInPrompt();
  if (signInPrompt === null) return <Services />;
  return (
    <>
      <Header />
      <main>
        <SignIn error={signInPrompt} />
      </main>
    </>
  );
}

function Services() {
  const view = useLocationView();
  const { data, error } = useQuery(api.services());
  const services = data?.services;
  const service = services?.find(({ name }) => name === view.service);

  const only = services?.length === 1 && !view.service && !view.overview ? services[0] : undefined;

  // A page that is still waiting for its service keeps looking, whatever the range.
  const delayMs = useAutoRefresh(!service || (isLive(view) && !view.paused), service?.uploads);
  const isBehind = Boolean(error) || delayMs > 0;
  useShortcuts({ refresh: refreshNow });

  useEffect(() => {
    document.title = view.service ? `${view.service} · Emberline` : "Emberline";
    if (only)
      navigate(view.from || view.until ? { service: only.name } : openingView(only, serverNow()), "replace");
  }, [view, only]);

  function content() {
    if (only) return <Loading />;
    if (services?.length)
      return view.service ? (
        <Dashboard key={view.service} service={service} services={services} />
      ) : (
        <Overview services={services} isBehind={isBehind} />
      );
    if (error) return <Failure error={error} />;
    return services ? <Welcome /> : <Loading />;
  }
  return (
    <ViewContext.Provider value={view}>
      <Header>
        {services?.length && view.service ? (
          <Pickers services={services} service={service} isBehind={isBehind} />
        ) : null}
      </Header>
      <main class={error ? "unreachable" : undefined}>
        {error && services?.length ? <Warning>{error} What is shown may be out of date.</Warning> : null}
        {!error && delayMs > 0 && !view.service && services?.length ? (
          <Warning>The server is slow to answer. What is shown is from {formatAge(delayMs)}.</Warning>
        ) : null}
        {content()}
      </main>
      <Uploader />
    </ViewContext.Provider>
  );
}
