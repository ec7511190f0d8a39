// The keys that work across the window.

import { closeFilter, filtering } from "./list/Header";
import { point } from "./list/layout";
import { goBack, route } from "./state/route";

const PAGES: Record<string, "dispatch" | "day" | "todos" | "settings" | undefined> = {
  n: "dispatch",
  d: "day",
  t: "todos",
  ",": "settings",
};
const STEPS: Record<string, number | undefined> = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 };

export function onKeyDown(event: KeyboardEvent): void {
  if (event.defaultPrevented || event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (handle(event, event.target as Element)) event.preventDefault();
}

function handle({ key, repeat }: KeyboardEvent, target: Element): boolean {
  const isList = route.value.page === "list";
  if (key === "Escape") {
    if (isList) closeFilter();
    else goBack();
    return true;
  }
  const leavesFilter = key === "ArrowDown" && target.closest(".filter");
  if (target.closest("input, textarea, select") && !leavesFilter) return false;
  if (/^[1-9]$/.test(key) && !repeat) {
    const scope = target.closest(isList ? ".row" : ".page");
    scope?.querySelector<HTMLElement>(`.card [aria-keyshortcuts="${key}"]`)?.click();
    return true;
  }
  if (!isList) return false;
  const [page, step] = [PAGES[key], STEPS[key]];
  if (page) route.set({ page });
  else if (step) moveFocus(target, step);
  else if (key === "/") filtering.set({});
  else return false;
  return true;
}

function moveFocus(from: Element, step: number): void {
  // A parked pointer should not hold the list for somebody at the keyboard.
  point(undefined);
  const stops = [...document.querySelectorAll<HTMLElement>(".list .head, .list .section button")];
  const here = stops.findIndex((stop) => stop.parentElement?.contains(from));
  stops[here < 0 ? 0 : here + step]?.focus();
}
