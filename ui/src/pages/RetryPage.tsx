// Gives a helper's job to another runtime or model.

import type { JSX } from "preact";
import { on } from "../host";
import { Pending, Refusal } from "../parts/Buttons";
import { Page } from "../parts/Page";
import { useActing, useQuery } from "../state/acting";
import { usePart } from "../state/cell";
import { entries } from "../state/fleet";
import { route } from "../state/route";
import { label, line, visible } from "../text";
import { chosenEngine, EnginePicker } from "./Pickers";

export function RetryPage({ id }: { id: string }): JSX.Element {
  const acting = useActing();
  const agent = usePart(entries, (all) => all.get(id)?.agent);
  const { value: choices, failure } = useQuery("choices", on(agent?.host, { action: "choices" }));
  const submit = async (event: Event): Promise<void> => {
    event.preventDefault();
    const reply = choices && (await acting.run({ action: "retry", agent: id, ...chosenEngine(choices) }));
    if (reply && route.value.page === "retry") route.set({ page: "list" });
  };
  return (
    <Page title={`Retry ${agent ? label(agent) : "elsewhere"}`}>
      <form class="fills" onSubmit={submit}>
        <div class="scroll stack padded loose">
          <p class="soft">The same job, folder and to-dos go to the runtime and model that you choose.</p>
          {agent?.helper && <p class="card job">{line(agent.helper.job)}</p>}
          {agent?.trouble && <p class="trouble words">{visible(agent.trouble)}</p>}
          {choices ? <EnginePicker host={agent?.host} choices={choices} /> : <Pending failure={failure} />}
        </div>
        <footer class="foot stack">
          <Refusal acting={acting} agent={id} />
          <button type="submit" class="primary large" aria-disabled={acting.isBusy || !choices}>
            {acting.isBusy ? "Starting…" : "Retry"}
          </button>
        </footer>
      </form>
    </Page>
  );
}
