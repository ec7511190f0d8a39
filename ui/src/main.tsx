// Starts the window.

import { render } from "preact";
import { App } from "./App";
import { asFailure, listen, start } from "./host";
import { onKeyDown } from "./keys";
import { point } from "./list/layout";
import type { Delta } from "./model";
import { Pending } from "./parts/Buttons";
import { restoreDrafts } from "./state/drafts";
import { apply } from "./state/fleet";
import { openPane } from "./state/route";
import { followLastHour } from "./state/timelines";

async function main(): Promise<void> {
  // A delta can overtake the fleet that it follows.
  let early: Delta[] | undefined = [];
  await Promise.all([listen("delta", (delta) => (early ? early.push(delta) : apply(delta))), listen("open", openPane)]);
  const { fleet, drafts, open } = await start();
  restoreDrafts(drafts);
  for (const delta of [{ fleet, gone: [] }, ...early]) apply(delta);
  early = undefined;
  if (open) openPane(open);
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
