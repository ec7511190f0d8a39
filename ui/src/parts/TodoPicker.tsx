// The free to-dos of a project, to hand to a helper.

import type { JSX } from "preact";
import { on } from "../host";
import type { Todo } from "../model";
import { useQuery } from "../state/acting";
import { useCell } from "../state/cell";
import { useDraft } from "../state/drafts";
import { todos } from "../state/fleet";
import { line } from "../text";
import { Tick } from "./Fields";

export type Handover = { free: Todo[]; picked: number[]; pick(ids: number[]): void };

export function useHandover(draft: string, host: string | undefined, project: string | undefined): Handover {
  const list = project ? on(host, { action: "todo_list", project }) : undefined;
  const free = (useQuery("todos", list, useCell(todos)).value ?? []).filter((todo) => todo.holder === undefined);
  const [saved, save] = useDraft(draft);
  const picked = free.map((todo) => todo.id).filter((id) => saved.split(",").includes(String(id)));
  return { free, picked, pick: (ids) => save(ids.join(",")) };
}

export function TodoPicker({ free, picked, pick }: Handover): JSX.Element | null {
  if (free.length === 0) return null;
  return (
    <fieldset class="field handover">
      <legend>Hand over to-dos</legend>
      {free.map(({ id, text }) => (
        <Tick
          key={id}
          isOn={picked.includes(id)}
          onFlip={(isOn) => pick(isOn ? [...picked, id] : picked.filter((other) => other !== id))}
        >
          {line(text)}
        </Tick>
      ))}
    </fieldset>
  );
}
