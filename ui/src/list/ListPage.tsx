// The first page: every agent, the most urgent first.

import { Component, type JSX } from "preact";
import { useEffect, useErrorBoundary, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Pending } from "../parts/Buttons";
import { Icon, Mark } from "../parts/Icon";
import { useCell, usePart } from "../state/cell";
import { entries } from "../state/fleet";
import { route } from "../state/route";
import { RESTING, type Seat } from "./arrange";
import { Banners, Header } from "./Header";
import { filter, isHeldBack, point, settle, showsResting, slots } from "./layout";
import { Row } from "./Row";

/** One screenful is drawn first, and the rest a frame at a time. */
const FIRST_DRAWN = 16;
const DRAWN_NEXT = 80;

/** It stays in the document behind the other pages, and so keeps its scroll position. */
export function ListPage({ isShown }: { isShown: boolean }): JSX.Element {
  return (
    <main class={isShown ? "page" : "page behind"} inert={!isShown}>
      <Header />
      <Rows />
      <Banners />
      <CatchUp />
    </main>
  );
}

function Rows(): JSX.Element {
  const all = useCell(slots);
  const [drawn, setDrawn] = useState(FIRST_DRAWN);
  useEffect(() => void (drawn < all.length && setDrawn(drawn + DRAWN_NEXT)), [drawn, all]);
  // Moving an element takes the focus from it.
  const focused = document.activeElement;
  useLayoutEffect(() => {
    if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
  });
  return (
    <div
      class="scroll list"
      onPointerMove={(event) => point((event.target as Element).closest<HTMLElement>(".row, .section") ?? undefined)}
      onPointerLeave={() => point(undefined)}
    >
      {all.length === 0 && <Empty />}
      {all
        .slice(0, drawn)
        .map((slot) => ("id" in slot ? <Place key={slot.id} {...slot} /> : <Heading key={slot.heading} {...slot} />))}
      <div class="section last">
        <button type="button" class="bare" onClick={() => route.set({ page: "ended" })}>
          Finished and ended <Icon name="forward" />
        </button>
      </div>
    </div>
  );
}

/** A new order redraws no row. */
class Place extends Component<Seat> {
  override shouldComponentUpdate(next: Seat): boolean {
    return next.depth !== this.props.depth || next.isGuest !== this.props.isGuest;
  }

  override render(): JSX.Element {
    return <LiveRow {...this.props} />;
  }
}

function LiveRow({ id, depth, isGuest }: Seat): JSX.Element | null {
  const entry = usePart(entries, (all) => all.get(id));
  const last = useRef(entry);
  last.current = entry ?? last.current;
  // One row that cannot be drawn never takes the list with it.
  const [error] = useErrorBoundary();
  if (error) return <Pending failure={{ message: `${id} cannot be shown: ${error}` }} />;
  return last.current ? <Row entry={last.current} depth={depth} isGuest={isGuest} isGone={!entry} /> : null;
}

function Heading({ heading, count }: { heading: string; count: number }): JSX.Element {
  const isOpen = useCell(showsResting);
  const words = (
    <>
      {heading} {count > 0 && <span class="count">{count}</span>}
    </>
  );
  if (heading !== RESTING) return <h2 class="section">{words}</h2>;
  return (
    <h2 class="section">
      <button type="button" class="fold" aria-expanded={isOpen} onClick={() => showsResting.set(!isOpen)}>
        {words} <Icon name={isOpen ? "down" : "forward"} />
      </button>
    </h2>
  );
}

function CatchUp(): JSX.Element | null {
  if (!useCell(isHeldBack)) return null;
  return (
    <button type="button" class="primary catch-up" onClick={settle}>
      Show changes
    </button>
  );
}

function Empty(): JSX.Element {
  if (useCell(filter)) return <p class="blank">No agent matches.</p>;
  return (
    <div class="empty">
      <div class="marks">
        <Mark name="waiting" />
        <Mark name="working" />
        <Mark name="idle" />
      </div>
      <h2>Nothing to mind yet</h2>
      <p class="soft">
        Start <code>claude</code>, <code>codex</code> or <code>pi</code> in a terminal and it shows up here. Or hand a
        job to a helper, and hear back when it needs you.
      </p>
      <button type="button" class="primary" onClick={() => route.set({ page: "dispatch" })}>
        Dispatch a helper
      </button>
    </div>
  );
}
