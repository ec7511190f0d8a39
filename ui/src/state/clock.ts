// The window's one timer. Ages are shown in minutes, so it can be slow.

import { Cell } from "./cell";

export const clock = new Cell(Date.now());

setInterval(() => clock.set(Date.now()), 20_000);
