// What each agent did over time, from this machine and the others.

import { on, query } from "../host";
import type { Span, Timeline } from "../model";
import { HOUR, MINUTE } from "../text";
import { Cell } from "./cell";
import { clock } from "./clock";
import { entries } from "./fleet";

const PAUSE = 5000;

export const lastHour = new Cell<{ until: number; spans: ReadonlyMap<string, Span[]> }>({ until: 0, spans: new Map() });

/** This machine, as `undefined`, and each host that has an agent. */
export function machines(): (string | undefined)[] {
  return [...new Set([undefined, ...[...entries.value.values()].map(({ agent }) => agent.host)])];
}

export function timelinesOf(host: string | undefined, since: number): Promise<Timeline[]> {
  return query("timelines", on(host, { action: "timelines", since: new Date(since).toISOString() }));
}

export function followLastHour(): void {
  const byMachine = new Map<string | undefined, Timeline[]>();
  const asked = new Set<string | undefined>();
  let isDue = false;
  // Each machine answers in its own time, so a slow link holds up no other strip.
  const refresh = async (host: string | undefined): Promise<void> => {
    if (asked.has(host)) return;
    asked.add(host);
    byMachine.set(host, await timelinesOf(host, Date.now() - HOUR).catch(() => byMachine.get(host) ?? []));
    asked.delete(host);
    const all = [...byMachine.values()].flat();
    lastHour.set({ until: Date.now(), spans: new Map(all.map(({ agent, spans }) => [agent, spans])) });
  };
  const refreshIn = (delay: number): void => {
    if (isDue) return;
    isDue = true;
    setTimeout(() => {
      isDue = false;
      machines().forEach(refresh);
    }, delay);
  };
  entries.follow(() => refreshIn(PAUSE));
  clock.follow(() => clock.value - lastHour.value.until > MINUTE && refreshIn(0));
  refreshIn(100);
}
