// The order of the list: sections by urgency, with helpers under whoever dispatched them.

import { type Entry, needsPerson } from "../state/fleet";

export const RESTING = "Asleep and stopped";
const SECTIONS = ["Needs you", "Working", "Unknown", "Idle", RESTING] as const;

/** A guest is there with its team, under a heading that is not its own state. */
export type Seat = { id: string; depth: number; isGuest: boolean };
export type Slot = { heading: string; count: number } | Seat;
type Member = { id: string; depth: number; section: Section };
type Section = (typeof SECTIONS)[number];

const collator = new Intl.Collator("en", { numeric: true });

export function arrange(entries: ReadonlyMap<string, Entry>, filter: string, showsResting: boolean): Slot[] {
  const shown = new Map([...entries].filter(([, entry]) => matches(entry, filter)));
  const under = new Map<string | undefined, Entry[]>();
  for (const entry of [...shown.values()].sort(byName)) {
    const lead = needsPerson(entry) ? undefined : shown.get(entry.agent.helper?.dispatcher ?? "")?.agent.id;
    if (!under.get(lead)?.push(entry)) under.set(lead, [entry]);
  }
  const team = (entry: Entry, depth: number): Member[] => [
    { id: entry.agent.id, depth, section: sectionOf(entry) },
    ...(under.get(entry.agent.id) ?? []).flatMap((helper) => team(helper, depth + 1)),
  ];
  // A team stands where its busiest member belongs, so no working helper hides below an idle lead.
  const placed = (under.get(undefined) ?? []).map((lead) => {
    const members = team(lead, 0);
    return { members, home: SECTIONS.find((each) => members.some(({ section }) => section === each)) };
  });
  return SECTIONS.flatMap((heading): Slot[] => {
    const members = placed.flatMap(({ members, home }) => (home === heading ? members : []));
    if (members.length === 0) return [];
    const rows = members.map(({ id, depth, section }) => ({ id, depth, isGuest: section !== heading }));
    const count = rows.filter(({ isGuest }) => !isGuest).length;
    return [{ heading, count }, ...(heading === RESTING && !showsResting && !filter ? [] : rows)];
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
