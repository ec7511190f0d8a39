// Writes to an agent.

import type { JSX } from "preact";
import type { Action, Agent } from "../model";
import { Refusal } from "../parts/Buttons";
import { Composer } from "../parts/Fields";
import { TodoPicker, useHandover } from "../parts/TodoPicker";
import { useActing } from "../state/acting";
import { useDraft } from "../state/drafts";
import { label } from "../text";

export function sayDraft(agent: Agent): string {
  return `say ${agent.id}`;
}

export function SayBox({ agent, summons, onSaid }: { agent: Agent; summons?: unknown; onSaid?(): void }): JSX.Element {
  const acting = useActing();
  const [typed] = useDraft(sayDraft(agent));
  const todosDraft = `todos ${agent.id}`;
  const handover = useHandover(todosDraft, agent.host, agent.helper && typed ? agent.project : undefined);
  const say = async (text: string): Promise<void> => {
    const action: Action = { action: "say", agent: agent.id, text, todos: handover.picked };
    if (await acting.run(action, [sayDraft(agent), todosDraft])) onSaid?.();
  };
  const words = `Say to ${label(agent)}`;
  return (
    <div class="say stack">
      <TodoPicker {...handover} />
      <Composer
        label={words}
        hint={`${words}…`}
        draft={sayDraft(agent)}
        isBusy={acting.isBusy}
        summons={summons}
        onSend={say}
      />
      <Refusal acting={acting} agent={agent.id} />
    </div>
  );
}
