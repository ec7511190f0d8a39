// The order of the list: sections by urgency, with helpers under whoever dispatched them.

import { type Entry, needsPerson } from "../state/fleet";

export const RESTING = "Asleep and stopped";
const SECTIONS = ["Needs you", "Working", "Unknown", "Idle", RESTING] as const;

export type Slot = { heading: string; count: number } | { id: string; depth: number };
type Section = (typeof SECTIONS)[number];

const collator = new Intl.Collator("en", { numeric: true });

export function arrange(entries: ReadonlyMap<string, Entry>, filter: string, showsResting: boolean): Slot[] {
  const shown = new Map([...entries].filter(([, entry]) => matches(entry, filter)));
  const under = new Map<string, Entry[]>();
  for (const entry of [...shown.values()].sort(byName)) {
    const lead = shown.get(entry.agent.helper?.dispatcher ?? "");
    // A lead that is folded away would hide its helpers.
    const isLed = lead && !needsPerson(entry) && (sectionOf(lead) !== RESTING || sectionOf(entry) === RESTING);
    const place = isLed ? lead.agent.id : sectionOf(entry);
    if (!under.get(place)?.push(entry)) under.set(place, [entry]);
  }
  const tree = (place: string, depth: number): Slot[] =>
    (under.get(place) ?? []).flatMap(({ agent: { id } }) => [{ id, depth }, ...tree(id, depth + 1)]);
  return SECTIONS.flatMap((heading) => {
    const rows = tree(heading, 0);
    const isFolded = heading === RESTING && !showsResting && !filter;
    return rows.length === 0 ? [] : [{ heading, count: rows.length }, ...(isFolded ? [] : rows)];
  });
}

function sectionOf(entry: Entry): Section {
  if (needsPerson(entry)) return "Needs you";
  const { activity, helper } = entry.agent;
  if (activity === "working") return "Working";
  if (activity === "unknown") return "Unknown";
  // A report that nobody has read does not fold away when its helper falls asleep.
  const hasNews = helper && entry.notices.some(({ kind, seen }) => kind === "reported" && !seen);
  return activity || hasNews ? "Idle" : RESTING;
}

function byName({ agent: one }: Entry, { agent: other }: Entry): number {
  return collator.compare(one.name, other.name) || collator.compare(one.id, other.id);
}

function matches({ agent }: Entry, filter: string): boolean {
  if (!filter) return true;
  const about = [agent.name, agent.runtime, agent.host, agent.project, agent.branch, agent.title, agent.helper?.job];
  const text = about.join(" ").toLowerCase();
  return filter.split(" ").every((word) => text.includes(word.toLowerCase()));
}
