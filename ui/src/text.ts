// Words and figures as they are shown. Text from an agent goes through `visible` or `line`.

import type { Agent, Summary } from "./model";

const HIDDEN = /(?![\n\t])[\p{Cc}\u061c\u200b\u200e\u200f\ufeff\u2028-\u202e\u2060-\u2069\ufffe\uffff]/gu;
const LINE_LIMIT = 400;

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;

/** Spells out the characters that would reorder text or hide in it, as `text::visible` does in Rust. */
export function visible(text: string): string {
  return text.replace(HIDDEN, (character) => `\\u{${character.charCodeAt(0).toString(16)}}`);
}

export function line(text: string): string {
  return visible(text.slice(0, LINE_LIMIT).replace(/[ \t\r\n]+/g, " ")).trim();
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

/** The largest unit alone, so that it changes seldom. */
export function age(milliseconds: number): string {
  if (milliseconds < MINUTE) return "<1m";
  if (milliseconds < HOUR) return `${Math.floor(milliseconds / MINUTE)}m`;
  const hours = Math.floor(milliseconds / HOUR);
  return hours < 48 ? `${hours}h` : `${Math.floor(hours / 24)}d`;
}

export function duration(milliseconds: number): string {
  if (milliseconds < MINUTE) return `${Math.ceil(milliseconds / 1000)}s`;
  const minutes = Math.round(milliseconds / MINUTE);
  return minutes < 60 ? `${minutes}m` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

export function timeOfDay(time: string | number): string {
  return new Date(time).toLocaleTimeString(undefined, { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
}

export function figure(number: number): string {
  return number.toLocaleString("en-US");
}

export function capital(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function folderName(path: string): string {
  return line(path.split(/[\\/]/).filter(Boolean).at(-1) ?? path);
}

export function label(agent: Agent): string {
  return `${agent.helper ? `#${agent.helper.number} ` : ""}${line(agent.name)}${agent.host ? ` on ${agent.host}` : ""}`;
}

export function stateWord(agent: Agent): string {
  if (agent.helper?.finished) return "finished";
  const ending = agent.status === "stopped" ? agent.helper?.ending : undefined;
  return agent.activity ?? (ending && ending !== "replied" ? ending.replace("-", " ") : agent.status);
}

/** The runtime and the place, less what the name has said already. */
export function whereabouts(agent: Agent): string {
  const project = folderName(agent.project);
  const parts = [agent.runtime, project !== agent.name && project, !agent.helper && agent.branch];
  return line(parts.filter(Boolean).join(" · "));
}

export function summaryLine(summary: Summary): string {
  const states = (["waiting", "working", "idle", "unknown"] as const).filter((state) => summary[state] > 0);
  return states.map((state) => `${summary[state]} ${state}`).join(" · ") || "No agents running";
}
