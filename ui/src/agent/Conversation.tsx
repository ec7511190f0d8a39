// The end of an agent's conversation, kept fresh while it works.

import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Line } from "../model";
import { Pending } from "../parts/Buttons";
import { Markdown } from "../parts/Markdown";
import { useQuery } from "../state/acting";
import { usePart } from "../state/cell";
import { clock } from "../state/clock";
import type { Entry } from "../state/fleet";
import { timeOfDay, visible } from "../text";
import { warningsOf } from "./Alerts";

const FIRST_SHOWN = 40;
const NEAR = 48;

export function Conversation({ entry }: { entry: Entry }): JSX.Element {
  const { agent } = entry;
  // A transcript can grow with no change to the row.
  const tick = usePart(clock, (now) => (agent.activity === "working" ? now : 0));
  const version = JSON.stringify([agent, tick]);
  const { value: lines, failure } = useQuery("conversation", { action: "conversation", agent: agent.id }, version);
  const [isWhole, setWhole] = useState(false);
  const list = useRef<HTMLOListElement>(null);
  const scroll = list.current?.closest(".scroll");
  const wasAtEnd = !scroll || scroll.scrollHeight - scroll.scrollTop - scroll.clientHeight < NEAR;
  // A reader who follows the end is taken up to a card when one comes, and back down when it goes.
  const hasCard = entry.questions.length > 0 || warningsOf(entry).length > 0;
  const hadCard = useRef(hasCard);
  useLayoutEffect(() => {
    const follows = hadCard.current ? !hasCard : wasAtEnd;
    if (follows) list.current?.closest(".scroll")?.scrollTo(0, hasCard ? 0 : 1e9);
    hadCard.current = hasCard;
  }, [lines, hasCard]);
  if (!lines) return <Pending failure={failure} />;
  if (lines.length === 0) return <p class="blank">Nothing has been said yet.</p>;
  const skipped = isWhole ? 0 : Math.max(lines.length - FIRST_SHOWN, 0);
  return (
    <ol class="conversation stack padded" ref={list}>
      {skipped > 0 && (
        <li>
          <button type="button" class="bare" onClick={() => setWhole(true)}>
            Show {skipped} earlier
          </button>
        </li>
      )}
      {lines.slice(skipped).map((each, index) => (
        <Spoken key={skipped + index} {...each} />
      ))}
    </ol>
  );
}

function Spoken({ speaker, text, at }: Line): JSX.Element {
  return (
    <li class={speaker} title={at && timeOfDay(at)}>
      <span class="unseen">{speaker}: </span>
      {speaker === "agent" ? <Markdown text={text} /> : <p class="words">{visible(text)}</p>}
    </li>
  );
}
