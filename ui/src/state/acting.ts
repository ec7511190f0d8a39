// Sends actions and keeps what came of them.

import { useEffect, useRef, useState } from "preact/hooks";
import { act, asFailure, query, type Value } from "../host";
import type { Action, Failure, Reply } from "../model";
import { Cell } from "./cell";
import { clearDrafts } from "./drafts";

/** The words of the last action that went well. They are shown apart from its row, which may be gone by then. */
export const news = new Cell<{ text: string } | undefined>(undefined);
/** When the person last sent an action or had its reply. */
export const acted = new Cell(0);
/** Counts the actions that went well, so that a page can ask again for what they may have changed. */
export const successes = new Cell(0);

export type Acting = {
  /** Resolves to nothing if the action failed. Otherwise it clears the drafts in `spent`. */
  run(action: Action, spent?: string[]): Promise<Reply | undefined>;
  clear(): void;
  isBusy: boolean;
  failure?: Failure;
};

export function useActing(): Acting {
  const [state, setState] = useState<{ isBusy: boolean; failure?: Failure }>({ isBusy: false });
  const life = useRef({ isBusy: false, isShown: true }).current;
  useEffect(
    () => () => {
      life.isShown = false;
    },
    [life],
  );
  const run = async (action: Action, spent: string[] = []): Promise<Reply | undefined> => {
    if (life.isBusy) return undefined;
    life.isBusy = true;
    setState({ isBusy: true });
    acted.set(Date.now());
    try {
      const reply = await act(action, spent);
      clearDrafts(spent);
      if (reply.reply === "done") news.set({ text: reply.value.message });
      acted.set(Date.now());
      successes.set(successes.value + 1);
      setState({ isBusy: false });
      return reply;
    } catch (error) {
      const failure = asFailure(error);
      if (life.isShown) setState({ isBusy: false, failure });
      else news.set({ text: failure.message });
      return undefined;
    } finally {
      life.isBusy = false;
    }
  };
  return { ...state, run, clear: () => setState({ isBusy: life.isBusy }) };
}

/** Ends an agent's repeating notifications. It is done in passing, so a failure is not shown. */
export function markSeen(agent: string): void {
  act({ action: "seen", agent }).catch(console.error);
}

export type Queried<T> = { value?: T; failure?: Failure };

const REFRESH_PAUSE = 700;

/** Asks at once, and again, at a bounded rate, when `version` changes. The old value stays meanwhile. */
export function useQuery<Kind extends Reply["reply"]>(
  kind: Kind,
  action: Action | undefined,
  version?: unknown,
): Queried<Value<Kind>> {
  const key = JSON.stringify(action);
  const [result, setResult] = useState<Queried<Value<Kind>> & { key?: string }>({});
  const refresh = useRef<() => void>();
  useEffect(() => {
    if (!key) return undefined;
    let [isWanted, isAsking, isStale] = [true, false, false];
    const ask = async (): Promise<void> => {
      isStale = isAsking;
      if (isAsking || !isWanted) return;
      isAsking = true;
      const next = await query(kind, JSON.parse(key)).then(
        (value) => ({ value }),
        (error) => ({ failure: asFailure(error) }),
      );
      if (isWanted) setResult({ key, ...next });
      setTimeout(() => {
        isAsking = false;
        if (isStale) ask();
      }, REFRESH_PAUSE);
    };
    refresh.current = ask;
    return () => {
      isWanted = false;
    };
  }, [kind, key]);
  useEffect(() => void (key && refresh.current?.()), [key, version]);
  return result.key === key ? result : {};
}
