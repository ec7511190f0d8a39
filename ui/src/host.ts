// All that the window knows of the program around it.

import type { Action, Delta, Failure, Fleet, Pane, Reply } from "./model";

export type Open = { agent: string | null; pane: Pane };
export type Drafts = [key: string, text: string][];
export type Start = { fleet: Fleet; drafts: Drafts; open: Open | null };
export type Value<Kind extends Reply["reply"]> = Values[Kind];
type Values = { [Each in Reply as Each["reply"]]: Each["value"] };
export type News = { delta: Delta } | { open: Open } | { spent: string[] };

declare const __TAURI__: { core: { invoke<T>(command: string, input?: object): Promise<T> } };

/** Gives things as they are, and from then on each change to `hear`. */
export function start(hear: (news: News) => void): Promise<Start> {
  Object.assign(globalThis, { hearNews: hear });
  return __TAURI__.core.invoke("start");
}

/** Rejects with a `Failure`. If it goes well, the drafts in `spent` are no longer kept. */
export function act(action: Action, spent: string[] = []): Promise<Reply> {
  return __TAURI__.core.invoke("act", { action, spent });
}

/** An action whose kind of reply is known. */
export async function query<Kind extends Reply["reply"]>(kind: Kind, action: Action): Promise<Value<Kind>> {
  const reply = await act(action);
  if (reply.reply !== kind) throw new Error(`expected ${kind}, and got ${reply.reply}`);
  return reply.value as Value<Kind>;
}

export function keepDrafts(drafts: Drafts): Promise<void> {
  return __TAURI__.core.invoke("keep_drafts", { drafts });
}

export function quit(stop: boolean): Promise<void> {
  return __TAURI__.core.invoke("quit", { stop });
}

/** Sends an action that names no agent to another machine, or with no host to this one. */
export function on(host: string | undefined, inner: Action): Action {
  return host ? { action: "on", host, inner } : inner;
}

export function asFailure(error: unknown): Failure {
  const hasMessage = typeof error === "object" && error !== null && "message" in error;
  return hasMessage ? (error as Failure) : { message: String(error) };
}
