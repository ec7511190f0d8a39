// Half-typed text and remembered choices. The program keeps them, since the page ends when the window closes.

import { type Drafts, keepDrafts } from "../host";
import { Cell, usePart } from "./cell";

/** Drafts for agents and questions that are long gone fall off the old end. */
const KEPT = 200;

const drafts = new Cell<Record<string, string>>({});
let saving: Promise<void> = Promise.resolve();
let isSaveQueued = false;

export function restoreDrafts(saved: Drafts): void {
  drafts.set(Object.fromEntries(saved));
}

export function clearDrafts(keys: string[]): void {
  for (const key of keys) setDraft(key, "");
}

export function draft(key: string): string {
  return drafts.value[key] ?? "";
}

export function setDraft(key: string, text: string): void {
  if (draft(key) === text) return;
  const others = Object.entries(drafts.value).filter(([other]) => other !== key);
  drafts.set(Object.fromEntries([...others.slice(-KEPT), ...(text ? [[key, text]] : [])]));
  save();
}

export function useDraft(key: string): [string, (text: string) => void] {
  return [usePart(drafts, (all) => all[key] ?? ""), (text) => setDraft(key, text)];
}

/** One save at a time, so that an older one never lands last. */
function save(): void {
  if (isSaveQueued) return;
  isSaveQueued = true;
  saving = saving.then(() => {
    isSaveQueued = false;
    return keepDrafts(Object.entries(drafts.value)).catch(console.error);
  });
}
