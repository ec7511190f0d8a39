// The page that the route names, above the news of the last action.

import type { JSX } from "preact";
import { useEffect, useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { AgentPage } from "./agent/AgentPage";
import { ListPage } from "./list/ListPage";
import { point, rowElement } from "./list/layout";
import { DayPage } from "./pages/DayPage";
import { DispatchPage } from "./pages/DispatchPage";
import { EndedPage } from "./pages/EndedPage";
import { QuitPage } from "./pages/QuitPage";
import { RetryPage } from "./pages/RetryPage";
import { SettingsPage } from "./pages/SettingsPage";
import { TodosPage } from "./pages/TodosPage";
import { Pending } from "./parts/Buttons";
import { IconButton } from "./parts/Icon";
import { Page } from "./parts/Page";
import { news } from "./state/acting";
import { useCell } from "./state/cell";
import { type Route, route } from "./state/route";
import { visible } from "./text";

const PAGES = {
  dispatch: DispatchPage,
  day: DayPage,
  todos: TodosPage,
  settings: SettingsPage,
  ended: EndedPage,
  quit: QuitPage,
};

export function App(): JSX.Element {
  const now = useCell(route);
  const before = useRef(now);
  useLayoutEffect(() => {
    point(undefined);
    if (now.page === "list" && "id" in before.current) rowElement(before.current.id)?.querySelector("button")?.focus();
    before.current = now;
  }, [now]);
  return (
    <>
      <div class="pages">
        <ListPage isShown={now.page === "list"} />
        <Current key={"id" in now ? `${now.page} ${now.id}` : now.page} now={now} />
      </div>
      <News />
    </>
  );
}

function Current({ now }: { now: Route }): JSX.Element | null {
  const [error] = useErrorBoundary();
  if (error) {
    return (
      <Page title="This page cannot be shown">
        <Pending failure={{ message: String(error) }} />
      </Page>
    );
  }
  if (now.page === "list") return null;
  if (now.page === "agent") return <AgentPage visit={now} />;
  if (now.page === "retry") return <RetryPage id={now.id} />;
  const Other = PAGES[now.page];
  return <Other />;
}

function News(): JSX.Element {
  const latest = useCell(news);
  useEffect(() => {
    if (!latest) return undefined;
    // Long enough to read it, and to copy a name out of a long one.
    const timer = setTimeout(() => news.set(undefined), 5000 + 120 * latest.text.length);
    return () => clearTimeout(timer);
  }, [latest]);
  return (
    <div role="status">
      {latest && (
        <div class="banner">
          <p class="words">{visible(latest.text)}</p>
          <IconButton icon="close" label="Hide this message" onClick={() => news.set(undefined)} />
        </div>
      )}
    </div>
  );
}
