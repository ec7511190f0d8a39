// Which page is shown.

import type { Open } from "../host";
import type { Pane } from "../model";
import { Cell } from "./cell";

export type Route =
  | { page: "list" | "dispatch" | "day" | "todos" | "settings" | "ended" | "quit" }
  | { page: "agent"; id: string; pane: Pane }
  | { page: "retry"; id: string };

export const route = new Cell<Route>({ page: "list" });

export function openPane({ agent, pane }: Open): void {
  if (pane === "dispatch" || pane === "quit") route.set({ page: pane });
  else if (!agent) route.set({ page: "list" });
  else route.set(pane === "retry" ? { page: "retry", id: agent } : { page: "agent", id: agent, pane });
}

export function goBack(): void {
  const now = route.value;
  route.set(now.page === "retry" ? { page: "agent", id: now.id, pane: "row" } : { page: "list" });
}
