// Finished helpers and ended sessions, which the fleet leaves out.

import type { JSX } from "preact";
import { Row } from "../list/Row";
import { Pending } from "../parts/Buttons";
import { Page } from "../parts/Page";
import { successes, useQuery } from "../state/acting";
import { useCell } from "../state/cell";
import { alone, entries } from "../state/fleet";

const SHOWN = 200;

export function EndedPage(): JSX.Element {
  const { value: fleet, failure } = useQuery("fleet", { action: "status", all: true }, useCell(successes));
  const ended = (fleet?.agents ?? []).filter(({ id, status }) => status === "stopped" && !entries.value.has(id));
  ended.sort((one, other) => Date.parse(other.since ?? "") - Date.parse(one.since ?? ""));
  return (
    <Page title="Finished and ended">
      <div class="scroll ended">
        {!fleet && <Pending failure={failure} />}
        {fleet && ended.length === 0 && <p class="blank">Nothing has ended in the last two days.</p>}
        {ended.slice(0, SHOWN).map((agent) => (
          <Row key={agent.id} entry={alone(agent)} />
        ))}
        {ended.length > SHOWN && (
          <p class="blank">
            <code>turnminder status --all</code> lists the {ended.length - SHOWN} older ones too.
          </p>
        )}
      </div>
    </Page>
  );
}
