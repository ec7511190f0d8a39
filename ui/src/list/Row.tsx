// One agent in a list.

import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { Alerts, warningsOf } from "../agent/Alerts";
import { canHear, rowOffers } from "../agent/offers";
import { SayBox, sayDraft } from "../agent/SayBox";
import type { Agent } from "../model";
import { Buttons, Refusal } from "../parts/Buttons";
import { Icon, IconButton, Mark, markOf } from "../parts/Icon";
import { Tally } from "../parts/Patch";
import { Age, Strip } from "../parts/Time";
import { useActing } from "../state/acting";
import { draft } from "../state/drafts";
import { type Entry, needsPerson } from "../state/fleet";
import { openPane } from "../state/route";
import { count, label, line, stateWord, whereabouts } from "../text";

type Props = { entry: Entry; depth?: number; isGuest?: boolean; isGone?: boolean };

export function Row({ entry, depth = 0, isGuest, isGone }: Props): JSX.Element {
  const { agent } = entry;
  const acting = useActing();
  const head = useRef<HTMLButtonElement>(null);
  // A draft from before opens the box, but only a press gives it the focus.
  const [saying, setSaying] = useState<{ summons?: object } | undefined>(draft(sayDraft(agent)) ? {} : undefined);
  const say = (): void => setSaying({ summons: {} });
  const closeSay = (): void => {
    if (document.activeElement?.closest(".row") === head.current?.parentElement) head.current?.focus();
    setSaying(undefined);
  };
  const toggleSay = saying ? closeSay : say;
  const open = (): void => openPane({ agent: agent.id, pane: "row" });
  const onKeyDown = (event: KeyboardEvent): void => {
    const isTyping = event.target instanceof HTMLTextAreaElement;
    if (event.key === "Escape" && saying) closeSay();
    else if (event.key === "s" && !isTyping && !event.ctrlKey && !event.metaKey && canHear(agent)) say();
    else return;
    event.preventDefault();
  };
  const isNews = entry.notices.some(({ kind, seen }) => (kind === "reported" || kind === "turn-ended") && !seen);
  const hasCard = entry.questions.length > 0 || warningsOf(entry).length > 0;
  const state = isGone ? "gone" : stateWord(agent);
  return (
    <article
      class={`row depth-${Math.min(depth, 3)}`}
      data-agent={agent.id}
      data-state={state}
      aria-label={label(agent)}
      inert={isGone}
      onKeyDown={onKeyDown}
    >
      <button
        type="button"
        class="head"
        title={line([agent.title, agent.cwd].filter(Boolean).join(" · "))}
        ref={head}
        onClick={open}
      >
        <Mark name={markOf(agent, needsPerson(entry))} />
        <span class="name">
          {agent.helper && <span class="number">#{agent.helper.number} </span>}
          {line(agent.name)}
        </span>
        {agent.host && <span class="badge">{line(agent.host)}</span>}
        {isNews && <span class="badge news">new</span>}
        <span class="where">{whereabouts(agent)}</span>
        {agent.muted && (
          <span class="soft" role="img" aria-label="muted">
            <Icon name="muted" />
          </span>
        )}
        {/* The section's heading has said it already for most rows. */}
        <span class={!isGuest && state === agent.activity ? "unseen" : "state"}>{state}</span>
        <Strip agent={agent.id} />
        <span class="state">{agent.since && <Age since={agent.since} />}</span>
      </button>
      {(!hasCard || agent.helper || agent.title) && (
        <div class="under">
          <Gist agent={agent} hasCard={hasCard} />
          {agent.helper?.changes && <Tally {...agent.helper.changes} />}
          <div class="tools">
            <Buttons buttons={rowOffers(entry)} acting={acting} agent={agent.id} look="bare" onSay={toggleSay} />
            {!agent.helper && canHear(agent) && (
              <>
                <IconButton icon="say" label="Say" keys="S" onClick={toggleSay} />
                <IconButton
                  icon="terminal"
                  label="Go to terminal"
                  onClick={() => acting.run({ action: "focus", agent: agent.id })}
                />
              </>
            )}
          </div>
        </div>
      )}
      <div class="extra stack">
        <Refusal acting={acting} agent={agent.id} />
        <Alerts entry={entry} onSay={say} />
        {saying && canHear(agent) && <SayBox agent={agent} summons={saying.summons} onSaid={closeSay} />}
      </div>
    </article>
  );
}

/** One line on what it is doing, or what it last said. */
function Gist({ agent, hasCard }: { agent: Agent; hasCard: boolean }): JSX.Element {
  const about = agent.helper?.job ?? agent.title;
  if (hasCard) return <p class="gist">{line(about ?? "")}</p>;
  if (agent.trouble) return <p class="gist trouble">{line(agent.trouble)}</p>;
  const command = agent.commands.find(({ background }) => !background);
  if (command && agent.activity === "working") {
    return (
      <p class="gist command">
        <code>$ {line(command.text)}</code> <Age since={command.since} />
      </p>
    );
  }
  const running = agent.commands.length > 0 && `${count(agent.commands.length, "command")} running`;
  const queued = agent.helper?.queued && `${count(agent.helper.queued, "message")} queued`;
  const words = agent.activity === "working" ? (agent.doing ?? about) : (closing(agent.last_words) ?? about);
  const text = [running, queued, line(words ?? "")].filter(Boolean).join(" · ");
  return <p class="gist">{text || (agent.runtime ? "Nothing said yet" : "Nothing is running here")}</p>;
}

/** The last paragraph without its Markdown marks, or only its last sentence if that asks something. */
function closing(words: string | undefined): string | undefined {
  const last = (text: string, between: RegExp): string => text.split(between).at(-1) ?? text;
  const paragraph = words && last(words.trim(), /\n\s*\n/).replace(/(\*\*|`)(\S.*?)\1/g, "$2");
  return paragraph?.endsWith("?") ? last(paragraph, /[.!:]\s+(?=\p{Lu})/u) : paragraph;
}
