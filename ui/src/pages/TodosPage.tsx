// A project's to-dos.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { on } from "../host";
import type { Todo } from "../model";
import { acts, Buttons, Pending, Refusal } from "../parts/Buttons";
import { Composer, Tick } from "../parts/Fields";
import { Page } from "../parts/Page";
import { successes, useActing, useQuery } from "../state/acting";
import { useCell } from "../state/cell";
import { setDraft } from "../state/drafts";
import { todos } from "../state/fleet";
import { route } from "../state/route";
import { visible } from "../text";
import { HostPicker, ProjectPicker, useMachine, useProject } from "./Pickers";

export function TodosPage(): JSX.Element {
  const [acting, machine, local] = [useActing(), useMachine(), useCell(todos)];
  const { host, value: choices } = machine;
  const inUse = host ? [] : local.map((todo) => todo.project);
  const project = useProject(host, [...inUse, ...(choices?.projects ?? [])]);
  const [all, setAll] = useState(false);
  const list = choices && project.path ? on(host, { action: "todo_list", project: project.path, all }) : undefined;
  const { value: listed, failure } = useQuery("todos", list, JSON.stringify([local, useCell(successes)]));
  const add = (text: string): Promise<unknown> =>
    acting.run(on(host, { action: "todo_add", text, project: project.path }), ["todo"]);
  const handOver = (todo: Todo): void => {
    setDraft(project.name, todo.project);
    setDraft("handover", String(todo.id));
    route.set({ page: "dispatch" });
  };
  const closedToo = (
    <Tick isOn={all} onFlip={setAll}>
      Closed too
    </Tick>
  );
  return (
    <Page title="To-dos" aside={closedToo}>
      <div class="scroll stack padded loose">
        <HostPicker {...machine} />
        {choices ? <ProjectPicker {...project} /> : <Pending failure={machine.failure} />}
        {list && !listed && <Pending failure={failure} />}
        {listed?.length === 0 && (
          <p class="blank">No to-dos in this project. Add one below, and hand it to a helper.</p>
        )}
        <ul class="items">
          {listed?.map((todo) => (
            <Item key={todo.id} todo={todo} host={host} onHandOver={() => handOver(todo)} />
          ))}
        </ul>
      </div>
      {list && (
        <footer class="foot stack">
          <Composer label="New to-do" hint="Add a to-do…" verb="Add" draft="todo" isBusy={acting.isBusy} onSend={add} />
          <Refusal acting={acting} />
        </footer>
      )}
    </Page>
  );
}

function Item({ todo, host, onHandOver }: { todo: Todo; host?: string; onHandOver(): void }): JSX.Element {
  const acting = useActing();
  const close = acts("Close", on(host, { action: "todo_close", todo: todo.id }));
  const notes = [todo.closed && "Closed", todo.holder && `With #${todo.holder}`, todo.done && `Done: ${todo.done}`];
  return (
    <li class={todo.closed ? "todo soft" : "todo"}>
      <div class="item">
        <span class="number">{todo.id}</span>
        <div class="wide">
          <p class="words">{visible(todo.text)}</p>
          <p class="soft small words">{visible(notes.filter(Boolean).join(" · "))}</p>
        </div>
        {!todo.closed && todo.holder === undefined && (
          <button type="button" class="bare" onClick={onHandOver}>
            Hand over
          </button>
        )}
        {!todo.closed && <Buttons buttons={[close]} acting={acting} look="bare" />}
      </div>
      <Refusal acting={acting} />
    </li>
  );
}
