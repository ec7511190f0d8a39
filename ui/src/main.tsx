// Starts the window.

import { render } from "preact";
import { App } from "./App";
import { asFailure, type News, start } from "./host";
import { onKeyDown } from "./keys";
import { point } from "./list/layout";
import { Pending } from "./parts/Buttons";
import { clearDrafts, restoreDrafts } from "./state/drafts";
import { apply } from "./state/fleet";
import { openPane } from "./state/route";
import { followLastHour } from "./state/timelines";

function hear(news: News): void {
  if ("delta" in news) apply(news.delta);
  else if ("open" in news) openPane(news.open);
  else clearDrafts(news.spent);
}

async function main(): Promise<void> {
  // News can overtake the fleet that it follows.
  let early: News[] | undefined = [];
  const { fleet, drafts, open } = await start((news) => (early ? early.push(news) : hear(news)));
  restoreDrafts(drafts);
  apply({ fleet, gone: [] });
  if (open) openPane(open);
  early.forEach(hear);
  early = undefined;
  render(<App />, document.body);
  // The benchmark reads this mark, which is set once the list's first frame is on the screen.
  requestAnimationFrame(() => setTimeout(() => performance.mark("listed")));
  followLastHour();
  addEventListener("keydown", onKeyDown);
  addEventListener("contextmenu", (event) => {
    // Cut, copy and paste are of use; the browser's Back and Reload are not.
    if (!(event.target as Element).closest("input, textarea") && getSelection()?.isCollapsed) event.preventDefault();
  });
  addEventListener("blur", () => point(undefined));
}

main().catch((error) => render(<Pending failure={asFailure(error)} />, document.body));
