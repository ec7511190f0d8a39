// Keeps the row under the pointer where it is. While the pointer is on one, the order stands and the rows above it keep
// their height; what they say still changes.

import { acted } from "../state/acting";
import { Cell, isSame } from "../state/cell";
import { type Entry, entries } from "../state/fleet";
import { arrange, type Slot } from "./arrange";

/** The person expects the list to move after an action of their own. */
const OWN_DOING = 1200;

export const filter = new Cell("");
export const showsResting = new Cell(false);
export const slots = new Cell<Slot[]>([]);
/** Whether the list would look different if the pointer were elsewhere. */
export const isHeldBack = new Cell(false);

let pointed: HTMLElement | undefined;
let known: ReadonlyMap<string, Entry> = new Map();
const pinned = new Set<HTMLElement>();

export function point(row: HTMLElement | undefined): void {
  if (row === pointed) return;
  pointed = row;
  // It can grow downwards without moving.
  if (row) row.style.maxHeight = "";
  else settle();
}

export function settle(): void {
  for (const { style } of pinned) style.minHeight = style.maxHeight = "";
  pinned.clear();
  slots.setIfChanged(arrange(entries.value, filter.value, showsResting.value));
  isHeldBack.set(false);
}

export function rowElement(id: string): HTMLElement | null {
  return document.querySelector(`.list [data-agent="${CSS.escape(id)}"]`);
}

function update(): void {
  const before = known;
  known = entries.value;
  if (!pointed?.isConnected || Date.now() - acted.value < OWN_DOING) {
    settle();
    return;
  }
  let hidesCard = false;
  for (const [id, old] of before) {
    const now = known.get(id);
    if (now !== old && pin(rowElement(id), pointed) && !isSame(now?.questions, old.questions)) hidesCard = true;
  }
  const wanted = arrange(known, filter.value, showsResting.value);
  const placed = new Set(slots.value.map((slot) => "id" in slot && slot.id));
  const added = wanted.filter((slot) => "id" in slot && !placed.has(slot.id));
  if (added.length > 0) {
    const hasHeading = slots.value.some((slot) => "heading" in slot && slot.heading === "New");
    slots.set([...slots.value, ...(hasHeading ? [] : [{ heading: "New", count: 0 }]), ...added]);
  }
  isHeldBack.set(isHeldBack.value || hidesCard || !isSame(wanted, slots.value));
}

/** Called before the row is redrawn. Tells whether it has been kept from growing. */
function pin(row: HTMLElement | null, under: HTMLElement): boolean {
  if (!row || row.compareDocumentPosition(under) & Node.DOCUMENT_POSITION_PRECEDING) return false;
  pinned.add(row);
  row.style.minHeight = `${row.getBoundingClientRect().height}px`;
  if (row !== under) row.style.maxHeight = row.style.minHeight;
  return row !== under;
}

entries.follow(update);
for (const cell of [filter, showsResting, acted]) cell.follow(settle);
