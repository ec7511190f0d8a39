// A day as a picture: when each agent worked, and when it waited on the person.

import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { asFailure } from "../host";
import type { Activity, Span, Timeline } from "../model";
import { Pending } from "../parts/Buttons";
import { IconButton, Mark } from "../parts/Icon";
import { Page } from "../parts/Page";
import { Bars, outlines } from "../parts/Time";
import type { Queried } from "../state/acting";
import { useCell } from "../state/cell";
import { clock } from "../state/clock";
import { machines, timelinesOf } from "../state/timelines";
import { duration, HOUR, line, MINUTE, timeOfDay } from "../text";

const WIDTH = 400;
const DAYS_KEPT = 30;
const TICKS = [MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 4 * HOUR, 6 * HOUR];

export function DayPage(): JSX.Element {
  const [back, setBack] = useState(0);
  const [from, to] = [midnight(back), midnight(back - 1)];
  const { value, failure } = useDay(from, to);
  const date = new Date(from).toLocaleDateString(undefined, { weekday: "long", day: "numeric", month: "long" });
  const steps = (
    <nav aria-label="Days">
      <IconButton icon="back" label="The day before" onClick={() => setBack(Math.min(back + 1, DAYS_KEPT))} />
      <IconButton icon="forward" label="The day after" onClick={() => setBack(Math.max(back - 1, 0))} />
    </nav>
  );
  return (
    <Page title={["Today", "Yesterday"][back] ?? date} aside={steps}>
      {!value && <Pending failure={failure} />}
      {value?.length === 0 && <p class="blank">No agent was seen on this day.</p>}
      {value && value.length > 0 && <Chart timelines={value} dayStart={from} />}
    </Page>
  );
}

function Chart({ timelines, dayStart }: { timelines: Timeline[]; dayStart: number }): JSX.Element {
  const spans = timelines.flatMap((timeline) => timeline.spans);
  const first = spans.reduce((time, span) => Math.min(time, Date.parse(span.from)), Infinity);
  const last = spans.reduce((time, span) => Math.max(time, Date.parse(span.to)), 0);
  const tick = TICKS.find((each) => (last - first) / each <= 4) ?? 6 * HOUR;
  const from = dayStart + Math.floor((first - dayStart) / tick) * tick;
  const steps = Math.max(Math.ceil((last - from) / tick), 1);
  const ticks = Array.from({ length: steps + 1 }, (_, index) => from + index * tick);
  return (
    <div class="scroll day">
      <div class="totals">
        {(["working", "waiting"] as const).map((activity) => (
          <p key={activity}>
            <strong>{duration(total(spans, activity))}</strong>
            <span class="soft">
              <Mark name={activity} /> {activity === "working" ? "worked" : "waited on you"}
            </span>
          </p>
        ))}
      </div>
      <div class="axis" aria-hidden="true">
        {ticks.map((time) => (
          <span key={time}>{timeOfDay(time)}</span>
        ))}
      </div>
      <ul>
        {timelines.map(({ agent, name, spans }) => (
          <li key={agent}>
            <p class="item">
              <span class="wide name">{line(name)}</span>
              <span class="state">{sums(spans)}</span>
            </p>
            <div class="track" style={{ backgroundSize: `${100 / steps}% 100%` }}>
              <Bars outlines={outlines(spans, from, from + steps * tick, WIDTH)} width={WIDTH} />
            </div>
          </li>
        ))}
      </ul>
      <p class="note">A thin line is idle time. A blank is time when the agent was not there, or not watched.</p>
    </div>
  );
}

function useDay(from: number, to: number): Queried<Timeline[]> {
  const [day, setDay] = useState<Queried<Timeline[]> & { from?: number }>({});
  const now = Math.min(useCell(clock), to);
  useEffect(() => {
    let isWanted = true;
    // A host that cannot be reached is named in the list's banner, and left out here.
    const ask = (host?: string): Promise<Timeline[]> =>
      host ? timelinesOf(host, from).catch(() => []) : timelinesOf(host, from);
    Promise.all(machines().map(ask)).then(
      (all) => isWanted && setDay({ from, value: within(all.flat(), from, to) }),
      (error) => isWanted && setDay({ from, failure: asFailure(error) }),
    );
    return () => {
      isWanted = false;
    };
  }, [from, to, now]);
  return day.from === from ? day : {};
}

function within(timelines: Timeline[], from: number, to: number): Timeline[] {
  const clamp = (time: string): string => new Date(Math.min(Math.max(Date.parse(time), from), to)).toISOString();
  const cut = (spans: Span[]): Span[] =>
    spans
      .map((span) => ({ ...span, from: clamp(span.from), to: clamp(span.to) }))
      .filter((span) => span.from < span.to);
  const busy = ({ spans }: Timeline): number => total(spans, "working") + total(spans, "waiting");
  return timelines
    .map((timeline) => ({ ...timeline, spans: cut(timeline.spans) }))
    .filter(({ spans }) => spans.length > 0)
    .sort((one, other) => busy(other) - busy(one));
}

function total(spans: Span[], activity: Activity): number {
  const length = (span: Span): number => (span.activity === activity ? Date.parse(span.to) - Date.parse(span.from) : 0);
  return spans.reduce((sum, span) => sum + length(span), 0);
}

function sums(spans: Span[]): string {
  const [worked, waited] = [total(spans, "working"), total(spans, "waiting")];
  const parts = [worked && `worked ${duration(worked)}`, waited && `waited ${duration(waited)}`];
  return parts.filter(Boolean).join(" · ") || "idle";
}

function midnight(daysBack: number): number {
  const today = new Date();
  return new Date(today.getFullYear(), today.getMonth(), today.getDate() - daysBack).getTime();
}
