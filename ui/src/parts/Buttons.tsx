// Buttons that carry a `Press`, and the refusal that may follow one.

import type { JSX } from "preact";
import type { Action, Button, Failure, Pane } from "../model";
import { type Acting, markSeen } from "../state/acting";
import { openPane } from "../state/route";
import { line, visible } from "../text";
import { Icon, IconButton } from "./Icon";

export function acts(label: string, action: Action): Button {
  return { key: label, label, press: { act: action } };
}

export function opens(label: string, pane: Pane): Button {
  return { key: label, label, press: { open: pane } };
}

/** The second click of a double click may land on whatever has taken the first button's place. */
export function once(handle: () => void): (event: MouseEvent) => void {
  return (event) => event.detail < 2 && handle();
}

type Props = { buttons: Button[]; acting: Acting; agent?: string; look?: string; onSay?(): void };

export function Buttons({ buttons, acting, agent, look, onSay }: Props): JSX.Element {
  const press = async ({ press }: Button): Promise<void> => {
    if ("act" in press) await acting.run(press.act);
    else if (press.open === "say" && onSay) onSay();
    else openPane({ agent: agent ?? null, pane: press.open });
    if (agent) markSeen(agent);
  };
  return (
    <>
      {buttons.map((each) => (
        <button
          key={each.key}
          type="button"
          class={look}
          aria-disabled={acting.isBusy}
          onClick={once(() => press(each))}
        >
          {line(each.label)}
        </button>
      ))}
    </>
  );
}

export function Refusal({ acting, agent }: { acting: Acting; agent?: string }): JSX.Element | null {
  if (!acting.failure) return null;
  const { message, offer } = acting.failure;
  return (
    <div class="refusal" role="alert">
      <div>
        <p class="words">{visible(message)}</p>
        {offer && <Buttons buttons={[offer]} acting={acting} agent={agent} />}
      </div>
      <IconButton icon="close" label="Hide this message" onClick={acting.clear} />
    </div>
  );
}

/** Stands in for a value that has not come. */
export function Pending({ failure }: { failure?: Failure }): JSX.Element {
  if (!failure) return <p class="blank late">Reading…</p>;
  return (
    <p class="blank words" role="alert">
      <Icon name="warning" /> {visible(failure.message)}
    </p>
  );
}
