// The fleet, kept up to date from deltas.

import type { Agent, Delta, Fleet, Notice, Question, Todo } from "../model";
import { Cell, isSame } from "./cell";

/** All that one row shows. It is a new object only when something in it has changed. */
export type Entry = { agent: Agent; questions: Question[]; notices: Notice[] };
export type Overview = Pick<Fleet, "summary" | "problems" | "paused_until">;

export const entries = new Cell<ReadonlyMap<string, Entry>>(new Map());
export const todos = new Cell<Todo[]>([]);
export const overview = new Cell<Overview>({ summary: { waiting: 0, working: 0, idle: 0, unknown: 0 }, problems: [] });

export function apply({ fleet, gone }: Delta): void {
  const agents = new Map([...entries.value].map(([id, entry]) => [id, entry.agent]));
  for (const id of gone) agents.delete(id);
  for (const agent of fleet.agents) agents.set(agent.id, agent);
  const [questionsOf, noticesOf] = [byAgent(fleet.questions), byAgent(fleet.notices)];
  const next = new Map<string, Entry>();
  for (const [id, agent] of agents) {
    const [old, questions, notices] = [entries.value.get(id), questionsOf.get(id) ?? [], noticesOf.get(id) ?? []];
    const isKept = old?.agent === agent && isSame(old.questions, questions) && isSame(old.notices, notices);
    next.set(id, isKept ? old : { agent, questions, notices });
  }
  entries.set(next);
  todos.setIfChanged(fleet.todos);
  overview.setIfChanged({ summary: fleet.summary, problems: fleet.problems, paused_until: fleet.paused_until });
}

export function alone(agent: Agent): Entry {
  return { agent, questions: [], notices: [] };
}

/** The agents that the tray counts, as `Fleet::needing_person` has them. */
export function needsPerson({ agent, notices }: Entry): boolean {
  return agent.activity === "waiting" || notices.some(({ kind }) => ["asking", "stopped", "refused"].includes(kind));
}

function byAgent<T extends { agent: string }>(items: T[]): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) groups.set(item.agent, [...(groups.get(item.agent) ?? []), item]);
  return groups;
}
