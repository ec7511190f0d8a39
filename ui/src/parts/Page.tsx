// The frame of every page but the list.

import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { goBack } from "../state/route";
import { IconButton } from "./Icon";

type Props = { title: ComponentChildren; aside?: ComponentChildren; children: ComponentChildren };

export function Page({ title, aside, children }: Props): JSX.Element {
  const page = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    // A screen reader then starts at the heading, unless the page has chosen a field.
    if (!page.current?.contains(document.activeElement)) page.current?.querySelector("h1")?.focus();
  }, []);
  return (
    <main class="page" ref={page}>
      <header class="bar">
        <IconButton icon="back" label="Back" keys="Escape" onClick={goBack} />
        <h1 tabIndex={-1}>{title}</h1>
        {aside}
      </header>
      {children}
    </main>
  );
}
