// A question, permission or plan, and the means to answer it.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { on } from "../host";
import type { Agent, Part, Question } from "../model";
import { acts, Buttons, once, Refusal } from "../parts/Buttons";
import { Composer, Tick } from "../parts/Fields";
import { Markdown } from "../parts/Markdown";
import { type Acting, useActing, useQuery } from "../state/acting";
import { draft, setDraft, useDraft } from "../state/drafts";
import { visible } from "../text";

type Props = { agent: Agent; question: Question };
type Answering = { question: Question; name: string; isBusy: boolean; answer(answers: string[]): Promise<unknown> };

export function QuestionCard({ agent, question }: Props): JSX.Element {
  const acting = useActing();
  const name = `answer ${question.id} ${question.since}`;
  const answering: Answering = {
    question,
    name,
    isBusy: acting.isBusy,
    answer: (answers) => acting.run({ action: "question_answer", question: question.id, answers }, [name]),
  };
  const isForm = question.answerable && (partsOf(question).length > 1 || question.multiple);
  return (
    <section class="card stack" aria-label={question.kind}>
      {!isForm && <Asked question={question} />}
      {!question.answerable && <Elsewhere agent={agent} question={question} acting={acting} />}
      {question.answerable && (isForm ? <SeveralAnswers {...answering} /> : <OneAnswer {...answering} />)}
      <Refusal acting={acting} agent={agent.id} />
    </section>
  );
}

/** An empty `more` is left out of the JSON. */
function partsOf(question: Question): Part[] {
  return [question, ...(question.more ?? [])];
}

/** A permission is shown whole and as it is: Markdown could hide part of what a yes accepts. */
function Asked({ question }: { question: Question }): JSX.Element {
  const { kind, text, command, detail, reason } = question;
  return (
    <>
      <p class="asked words">{command && text === `Run: ${command}` ? "Run this command?" : visible(text)}</p>
      {reason && <p class="soft words">{visible(reason)}</p>}
      {command && <pre>{visible(command)}</pre>}
      {detail && (kind === "plan" ? <Markdown text={detail} /> : <pre>{visible(detail)}</pre>)}
    </>
  );
}

function OneAnswer({ question, name, isBusy, answer }: Answering): JSX.Element {
  const isPermission = question.kind === "permission";
  const hint = { question: "Type an answer", permission: "Deny with a reason", plan: "Say what to change" }[
    question.kind
  ];
  // Typed words never count as a yes, whatever they are.
  const typed = (text: string): string => (question.kind === "question" ? text : `deny ${text}`);
  const pick = (option: string): void => {
    const reason = isPermission && option === "Deny" && draft(name).trim();
    answer([reason ? typed(reason) : option]);
  };
  return (
    <>
      <Options part={question} isNumbered={question.kind === "question"} isBusy={isBusy} onPick={pick} />
      <Composer label={hint} hint={`${hint}…`} draft={name} isBusy={isBusy} onSend={(text) => answer([typed(text)])} />
    </>
  );
}

type OptionsProps = { part: Part; isNumbered: boolean; isBusy: boolean; onPick(option: string): void };

function Options({ part, isNumbered, isBusy, onPick }: OptionsProps): JSX.Element | null {
  if (part.options.length === 0) return null;
  return (
    <div class={part.hints?.some(Boolean) ? "options explained" : "options"}>
      {part.options.map((option, index) => (
        <button
          key={option}
          type="button"
          class={isNumbered ? undefined : verdictLook(index, part.options.length)}
          aria-keyshortcuts={isNumbered ? String(index + 1) : undefined}
          aria-disabled={isBusy}
          onClick={once(() => onPick(option))}
        >
          <span>{visible(option)}</span>
          {part.hints?.[index] && <small>{visible(part.hints[index])}</small>}
        </button>
      ))}
    </div>
  );
}

/** The first option is the yes and the last is the no. Those between grant more, and so stand back. */
function verdictLook(index: number, options: number): string | undefined {
  if (index === 0) return "primary";
  return index < options - 1 ? "bare" : undefined;
}

function SeveralAnswers({ question, name, isBusy, answer }: Answering): JSX.Element {
  const parts = partsOf(question).map((part, index) => ({ part, name: `${name} ${index}` }));
  const [isShort, setShort] = useState(false);
  const send = (): void => {
    const answers = parts.map(({ name }) => [draft(`${name} picked`), draft(name).trim()].filter(Boolean).join("\n"));
    setShort(answers.includes(""));
    if (!answers.includes("")) answer(answers);
  };
  return (
    <>
      {parts.map(({ part, name }) => (
        <PartField key={name} part={part} name={name} isBusy={isBusy} />
      ))}
      <div class="options">
        <button type="button" class="primary" aria-disabled={isBusy} onClick={once(send)}>
          Answer
        </button>
        {isShort && <span role="alert">Each question needs an answer.</span>}
      </div>
    </>
  );
}

function PartField({ part, name, isBusy }: { part: Part; name: string; isBusy: boolean }): JSX.Element {
  const [saved, save] = useDraft(`${name} picked`);
  const [typed] = useDraft(name);
  // With one choice to make, typed words take the place of an option.
  if (!part.multiple && typed && saved) queueMicrotask(() => save(""));
  const picked = saved ? saved.split("\n") : [];
  const flip = (option: string, isOn: boolean): void => {
    const others = part.multiple ? picked.filter((other) => other !== option) : [];
    if (!part.multiple) setDraft(name, "");
    save([...others, ...(isOn ? [option] : [])].join("\n"));
  };
  return (
    <fieldset class="part">
      <legend class="asked words">{visible(part.text)}</legend>
      {part.options.map((option, index) => (
        <Tick
          key={option}
          group={part.multiple ? undefined : name}
          isOn={picked.includes(option)}
          onFlip={(isOn) => flip(option, isOn)}
        >
          {visible(option)} <small>{visible(part.hints?.[index] ?? "")}</small>
        </Tick>
      ))}
      <Composer label="Type an answer" hint="Type an answer…" draft={name} isBusy={isBusy} />
    </fieldset>
  );
}

function Elsewhere({ agent, question, acting }: Props & { acting: Acting }): JSX.Element {
  const choices = useQuery("choices", question.connect_would_help ? on(agent.host, { action: "choices" }) : undefined);
  const runtime = choices.value?.runtimes.find(({ name }) => name === agent.runtime);
  const buttons = [acts("Go to terminal", { action: "focus", agent: agent.id })];
  if (runtime) buttons.push(acts("Connect", on(agent.host, { action: "connect", runtime: runtime.name })));
  return (
    <>
      {question.kind === "question" && question.options.length > 0 && (
        <p class="soft words">{visible(question.options.join(" · "))}</p>
      )}
      {partsOf(question)
        .slice(1)
        .map((part) => (
          <p key={part.text} class="asked words">
            {visible(part.text)}
          </p>
        ))}
      <p class="soft small">
        Only its terminal can take this answer.
        {runtime && ` Connect gives ${runtime.title} ${visible(runtime.connect_adds)}.`}
      </p>
      <div class="options">
        <Buttons buttons={buttons} acting={acting} agent={agent.id} />
      </div>
    </>
  );
}
