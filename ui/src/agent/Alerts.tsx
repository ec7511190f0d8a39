// What an agent wants of the person: its questions, and the notices that its state does not show already.

import type { JSX } from "preact";
import type { Notice, NoticeKind } from "../model";
import { Buttons, Refusal } from "../parts/Buttons";
import { Age } from "../parts/Time";
import { useActing } from "../state/acting";
import type { Entry } from "../state/fleet";
import { capital, line, visible } from "../text";
import { QuestionCard } from "./QuestionCard";

const TOLD_BY_STATE: NoticeKind[] = ["asking", "reported", "idle", "turn-ended"];

export function warningsOf({ notices }: Entry): Notice[] {
  return notices.filter(({ kind }) => !TOLD_BY_STATE.includes(kind));
}

type Props = { entry: Entry; onSay(): void; isOnItsPage?: boolean };

export function Alerts(props: Props): JSX.Element {
  const { entry } = props;
  return (
    <>
      {entry.questions.map((question) => (
        <QuestionCard key={question.id} agent={entry.agent} question={question} />
      ))}
      {warningsOf(entry).map((notice) => (
        <Warning key={`${notice.kind} ${notice.episode}`} notice={notice} {...props} />
      ))}
    </>
  );
}

function Warning({ entry: { agent }, notice, onSay, isOnItsPage }: Props & { notice: Notice }): JSX.Element {
  const acting = useActing();
  // The row has named the agent already.
  const name = `${agent.helper ? `#${agent.helper.number} ` : ""}${line(agent.name)} `;
  const isNamed = notice.title.startsWith(name) && notice.kind !== "collision";
  const buttons = notice.buttons.filter(({ press }) => !(isOnItsPage && "open" in press && press.open === "row"));
  // The page has the command that resumes it, whole and with a button to copy it.
  const text = agent.resume && !agent.helper && notice.kind === "stopped" ? "" : visible(notice.text);
  return (
    <section class={`card stack warning ${notice.kind}`} aria-label="notice">
      <div>
        <p class="asked words">{visible(isNamed ? capital(notice.title.slice(name.length)) : notice.title)}</p>
        {notice.kind === "overdue" ? (
          <p class="soft words">
            <code>$ {text}</code> · <Age since={notice.since} />
          </p>
        ) : (
          <p class="soft words">{text}</p>
        )}
      </div>
      <div class="options">
        <Buttons buttons={buttons} acting={acting} agent={agent.id} onSay={onSay} />
      </div>
      <Refusal acting={acting} agent={agent.id} />
    </section>
  );
}
