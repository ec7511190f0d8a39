// A value that components follow, each redrawing only when its own part of it changes.

import { useLayoutEffect, useReducer, useRef } from "preact/hooks";

export class Cell<T> {
  private readonly followers = new Set<() => void>();

  constructor(public value: T) {}

  set(value: T): void {
    if (Object.is(value, this.value)) return;
    this.value = value;
    for (const follower of [...this.followers]) follower();
  }

  /** For a value that arrives as a new object although nothing in it has changed. */
  setIfChanged(value: T): void {
    if (!isSame(value, this.value)) this.set(value);
  }

  follow(follower: () => void): () => void {
    this.followers.add(follower);
    return () => this.followers.delete(follower);
  }
}

export function isSame(one: unknown, other: unknown): boolean {
  return one === other || JSON.stringify(one) === JSON.stringify(other);
}

export function usePart<T, Part>(cell: Cell<T>, pick: (value: T) => Part): Part {
  const [, redraw] = useReducer<number, void>((draws) => draws + 1, 0);
  const shown = useRef({ pick, part: undefined as Part });
  shown.current = { pick, part: pick(cell.value) };
  useLayoutEffect(() => {
    const check = (): void => {
      if (!Object.is(shown.current.pick(cell.value), shown.current.part)) redraw();
    };
    check();
    return cell.follow(check);
  }, [cell]);
  return shown.current.part;
}

export function useCell<T>(cell: Cell<T>): T {
  return usePart(cell, (value) => value);
}
