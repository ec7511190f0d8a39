// Our own icons, on a grid of 16.

import type { JSX } from "preact";
import type { Agent } from "../model";

const STROKES = {
  back: "M10 3 5 8l5 5",
  forward: "m6 4 4 4-4 4",
  down: "m4 6 4 4 4-4",
  plus: "M8 3v10M3 8h10",
  close: "m4 4 8 8M12 4l-8 8",
  check: "m3 8.5 3.2 3L13 4.5",
  send: "M8 13V3M3.5 7.5 8 3l4.5 4.5",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.4 10.4 14 14",
  day: "M2 4h6M5 8h9M3.5 12H10",
  todos: "m2 4.5 1.5 1.5L6 3M2 11l1.5 1.5L6 9.5M9 4.5h5M9 11.5h5",
  settings: "M2 5h6M12 5h2M2 11h2M8 11h6M10 3a2 2 0 1 0 0 4 2 2 0 0 0 0-4M6 9a2 2 0 1 0 0 4 2 2 0 0 0 0-4",
  say: "M4 3h8a2 2 0 0 1 2 2v4a2 2 0 0 1-2 2H8l-3 2.5V11H4a2 2 0 0 1-2-2V5a2 2 0 0 1 2-2",
  terminal: "m3 4.5 3.5 3.5L3 11.5M8.5 12H13",
  warning: "M8 2.5 14 13H2ZM8 6.5V9M8 11v.1",
  muted: "M4 11V7a4 4 0 0 1 6-3.5M12 7v4M3 11h10M7 13.5h2M2.5 14l11-12",
};

const MARKS = {
  waiting: <path d="M8 1.8 14.2 8 8 14.2 1.8 8Z" class="solid" />,
  working: <circle cx="8" cy="8" r="4.5" class="solid" />,
  idle: <circle cx="8" cy="8" r="4.25" />,
  unknown: <circle cx="8" cy="8" r="4.5" stroke-dasharray="0.7 2.83" />,
  asleep: <path d="M7 3.5A4.7 4.7 0 1 0 12.5 9 4.2 4.2 0 0 1 7 3.5Z" />,
  stopped: <rect x="4.25" y="4.25" width="7.5" height="7.5" rx="1" />,
  failed: <path d="M8 2.8 13.6 12.6H2.4Z" class="solid" />,
};

export type IconName = keyof typeof STROKES;
export type MarkName = keyof typeof MARKS;

export function Icon({ name }: { name: IconName }): JSX.Element {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={STROKES[name]} />
    </svg>
  );
}

/** Each state has a shape of its own, for those who cannot tell the colours apart. */
export function Mark({ name }: { name: MarkName }): JSX.Element {
  return (
    <svg class={`icon mark ${name}`} viewBox="0 0 16 16" aria-hidden="true">
      {MARKS[name]}
    </svg>
  );
}

export function markOf(agent: Agent, needsPerson: boolean): MarkName {
  if (agent.activity === "waiting") return "waiting";
  if (needsPerson) return agent.status === "asleep" ? "waiting" : "failed";
  return agent.activity ?? (agent.status === "asleep" ? "asleep" : "stopped");
}

export function IconButton(props: { icon: IconName; label: string; keys?: string; onClick(): void }): JSX.Element {
  const { icon, label, keys, onClick } = props;
  return (
    <button
      type="button"
      class="bare square"
      aria-label={label}
      aria-keyshortcuts={keys}
      title={keys ? `${label} (${keys})` : label}
      onClick={onClick}
    >
      <Icon name={icon} />
    </button>
  );
}
