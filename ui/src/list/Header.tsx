// Around the list: the count, the way to the other pages, and what is wrong or paused.

import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { acts, Buttons, Refusal } from "../parts/Buttons";
import { Icon, IconButton } from "../parts/Icon";
import { useActing } from "../state/acting";
import { Cell, useCell } from "../state/cell";
import { overview } from "../state/fleet";
import { route } from "../state/route";
import { summaryLine, timeOfDay, visible } from "../text";
import { filter } from "./layout";

/** A new object each time the filter is asked for, which gives it the focus. */
export const filtering = new Cell<object | undefined>(undefined);

export function closeFilter(): void {
  filtering.set(undefined);
  filter.set("");
}

export function Header(): JSX.Element {
  const { summary } = useCell(overview);
  const summons = useCell(filtering);
  return (
    <>
      <header class="bar top">
        <h1 aria-live="polite">{summaryLine(summary)}</h1>
        <nav aria-label="Pages">
          <IconButton icon="search" label="Filter" keys="/" onClick={() => filtering.set({})} />
          <IconButton icon="day" label="Day" keys="D" onClick={() => route.set({ page: "day" })} />
          <IconButton icon="todos" label="To-dos" keys="T" onClick={() => route.set({ page: "todos" })} />
          <IconButton icon="settings" label="Settings" keys="," onClick={() => route.set({ page: "settings" })} />
          <button
            type="button"
            aria-label="New helper"
            aria-keyshortcuts="N"
            title="New helper (N)"
            onClick={() => route.set({ page: "dispatch" })}
          >
            <Icon name="plus" /> Helper
          </button>
        </nav>
      </header>
      {summons && <Filter summons={summons} />}
    </>
  );
}

/** They stand below the list, so that one coming or going moves no row. */
export function Banners(): JSX.Element {
  const { problems, paused_until } = useCell(overview);
  const acting = useActing();
  return (
    <>
      <Problems problems={problems} />
      {paused_until && (
        <div class="banner">
          <Icon name="muted" />
          <p>Notifications are paused until {timeOfDay(paused_until)}.</p>
          <Buttons buttons={[acts("Turn on", { action: "pause" })]} acting={acting} look="bare" />
        </div>
      )}
      <Refusal acting={acting} />
    </>
  );
}

export function Problems({ problems }: { problems: string[] }): JSX.Element | null {
  if (problems.length === 0) return null;
  return (
    <div class="banner problems" role="alert">
      <Icon name="warning" />
      <p class="words">{visible(problems.join("\n"))}</p>
    </div>
  );
}

function Filter({ summons }: { summons: object }): JSX.Element {
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => field.current?.focus(), [summons]);
  return (
    <div class="banner filter">
      <input
        ref={field}
        aria-label="Filter the agents"
        placeholder="Name, project, runtime, branch or host"
        value={useCell(filter)}
        onInput={(event) => filter.set(event.currentTarget.value)}
      />
      <IconButton icon="close" label="Close the filter" onClick={closeFilter} />
    </div>
  );
}
