import { useEffect } from "preact/hooks";
import { api } from "./api/requests";
import { refreshNow, useAutoRefresh, useQuery } from "./api/useQuery";
import { Dashboard } from "./Dashboard";
import { Header } from "./header/Header";
import { Pickers } from "./header/Pickers";
import { SignIn } from "./SignIn";
import { isLive } from "./state/range";
import { useShortcuts } from "./state/shortcuts";
import { useTokenDemand } from "./state/token";
import { navigate, useLocationView, ViewContext } from "./state/useView";
import { openingView } from "./state/view";
import { Failure, Loading, Warning } from "./ui/Message";
import { Welcome } from "./Welcome";

export function App() {
  const demand = useTokenDemand();
  if (demand === null) return <Services />;
  return (
    <>
      <Header>{null}</Header>
      <main>
        <SignIn complaint={demand} />
      </main>
    </>
  );
}

function Services() {
  const view = useLocationView();
  const { data, error } = useQuery(api.services());
  const services = data?.services;
  const service = services?.find(({ name }) => name === view.service);

  // A page that is still waiting for its service keeps looking, whatever the range.
  useAutoRefresh(!service || (isLive(view) && !view.paused), service?.uploads);
  useShortcuts({ refresh: refreshNow });

  useEffect(() => {
    document.title = view.service ? `${view.service} · Emberline` : "Emberline";
    const opening = !view.service && services && openingView(view, services, Date.now());
    if (opening) navigate(opening, "replace");
  }, [view, services]);

  function content() {
    if (services?.length)
      return view.service ? <Dashboard key={view.service} service={service} /> : <Loading />;
    if (error) return <Failure error={error} />;
    return services ? <Welcome /> : <Loading />;
  }
  return (
    <ViewContext.Provider value={view}>
      <Header>{services?.length ? <Pickers services={services} service={service} /> : null}</Header>
      <main class={error ? "unreachable" : undefined}>
        {error && services?.length ? <Warning>{error} What is shown may be out of date.</Warning> : null}
        {content()}
      </main>
    </ViewContext.Provider>
  );
}
