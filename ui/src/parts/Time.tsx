// Time as a figure and as a picture.

import type { JSX } from "preact";
import type { Activity, Span } from "../model";
import { usePart } from "../state/cell";
import { clock } from "../state/clock";
import { lastHour } from "../state/timelines";
import { age, HOUR } from "../text";

/** Waiting stands tallest and idle is a hairline, so the picture reads without its colours. */
const HEIGHTS: Record<Activity, number> = { idle: 1.5, unknown: 1.5, working: 7, waiting: 12 };
const FLOOR = 12;

export function Age({ since }: { since: string }): JSX.Element {
  return <time dateTime={since}>{usePart(clock, () => age(Date.now() - Date.parse(since)))}</time>;
}

export function Strip({ agent }: { agent: string }): JSX.Element {
  const drawn = usePart(lastHour, ({ until, spans }) => outlines(spans.get(agent) ?? [], until - HOUR, until, 60));
  return <Bars outlines={drawn} width={60} />;
}

export function Bars({ outlines, width }: { outlines: string; width: number }): JSX.Element {
  const paths = outlines.split("|");
  return (
    <svg class="bars" viewBox={`0 0 ${width} ${FLOOR}`} preserveAspectRatio="none" aria-hidden="true">
      {Object.keys(HEIGHTS).map((name, index) => paths[index] && <path key={name} class={name} d={paths[index]} />)}
    </svg>
  );
}

/** One path for each activity, joined into a string so that an unchanged picture is cheap to recognise. */
export function outlines(spans: Span[], from: number, to: number, width: number): string {
  const place = (time: string): number => Math.round((width * (Date.parse(time) - from)) / (to - from));
  const bar = (span: Span): string => {
    const [start, end] = [place(span.from), place(span.to)];
    if (end < 0 || start > width) return "";
    const left = Math.min(Math.max(start, 0), width - 1);
    return `M${left} ${FLOOR}v-${HEIGHTS[span.activity]}H${Math.min(Math.max(end, left + 1), width)}V${FLOOR}z`;
  };
  const pathOf = (name: string): string => spans.map((span) => (span.activity === name ? bar(span) : "")).join("");
  return Object.keys(HEIGHTS).map(pathOf).join("|");
}
