// What an agent wants of the person: its questions, and the notices that its state does not show already.

import type { JSX } from "preact";
import type { Notice, NoticeKind } from "../model";
import { Buttons, Refusal } from "../parts/Buttons";
import { useActing } from "../state/acting";
import type { Entry } from "../state/fleet";
import { capital, line, visible } from "../text";
import { QuestionCard } from "./QuestionCard";

const TOLD_BY_STATE: NoticeKind[] = ["asking", "reported", "idle", "turn-ended"];

export function warningsOf({ notices }: Entry): Notice[] {
  return notices.filter(({ kind }) => !TOLD_BY_STATE.includes(kind));
}

export function Alerts({ entry, onSay }: { entry: Entry; onSay(): void }): JSX.Element {
  return (
    <>
      {entry.questions.map((question) => (
        <QuestionCard key={question.id} agent={entry.agent} question={question} />
      ))}
      {warningsOf(entry).map((notice) => (
        <Warning key={`${notice.kind} ${notice.episode}`} entry={entry} notice={notice} onSay={onSay} />
      ))}
    </>
  );
}

function Warning({ entry: { agent }, notice, onSay }: { entry: Entry; notice: Notice; onSay(): void }): JSX.Element {
  const acting = useActing();
  // The row has named the agent already.
  const name = `${agent.helper ? `#${agent.helper.number} ` : ""}${line(agent.name)} `;
  const isNamed = notice.title.startsWith(name) && notice.kind !== "collision";
  return (
    <section class={`card stack warning ${notice.kind}`} aria-label="notice">
      <div>
        <p class="asked words">{visible(isNamed ? capital(notice.title.slice(name.length)) : notice.title)}</p>
        {notice.text && <p class="soft words">{visible(notice.text)}</p>}
      </div>
      {notice.buttons.length > 0 && (
        <div class="options">
          <Buttons buttons={notice.buttons} acting={acting} agent={agent.id} onSay={onSay} />
        </div>
      )}
      <Refusal acting={acting} agent={agent.id} />
    </section>
  );
}
