// One agent in full.

import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Agent, HelperView, Pane } from "../model";
import { Buttons, Pending, Refusal } from "../parts/Buttons";
import { Mark, markOf } from "../parts/Icon";
import { Markdown } from "../parts/Markdown";
import { Page } from "../parts/Page";
import { Age } from "../parts/Time";
import { markSeen, successes, useActing, useQuery } from "../state/acting";
import { useCell, usePart } from "../state/cell";
import { alone, type Entry, entries, needsPerson } from "../state/fleet";
import { label, line, stateWord, visible, whereabouts } from "../text";
import { Alerts } from "./Alerts";
import { Conversation } from "./Conversation";
import { Copyable, Details } from "./Details";
import { DiffView } from "./DiffView";
import { canHear, pageOffers } from "./offers";
import { SayBox } from "./SayBox";

type Tab = "Report" | "Diff" | "Conversation" | "Details";
type Visit = { id: string; pane: Pane };

const PROMINENT = 2;

export function AgentPage({ visit }: { visit: Visit }): JSX.Element {
  const listed = usePart(entries, (all) => all.get(visit.id));
  // One that has ended or been finished is not in the fleet, and sends no deltas.
  const detail = useQuery("detail", listed ? undefined : { action: "show", agent: visit.id }, useCell(successes));
  const last = useRef(listed);
  last.current = listed ?? (detail.value ? alone(detail.value) : detail.failure ? undefined : last.current);
  useEffect(() => markSeen(visit.id), [visit]);
  if (last.current) return <Shown entry={last.current} visit={visit} />;
  return (
    <Page title="Agent">
      <Pending failure={detail.failure} />
    </Page>
  );
}

function Shown({ entry, visit }: { entry: Entry; visit: Visit }): JSX.Element {
  const { agent } = entry;
  const acting = useActing();
  const [chosen, setTab] = useState(() => firstTab(agent, visit.pane));
  const [summons, summon] = useState<unknown>(undefined);
  useEffect(() => {
    if (visit.pane === "review") setTab(firstTab(agent, visit.pane));
    if (visit.pane === "say") summon({});
  }, [visit]);
  const tabs = tabsOf(agent);
  const tab = tabs.includes(chosen) ? chosen : (tabs[0] ?? chosen);
  const scroll = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => scroll.current?.scrollTo(0, 0), [tab]);
  const [about, offers] = [agent.helper?.job ?? agent.title, pageOffers(entry)];
  const title = (
    <>
      <Mark name={markOf(agent, needsPerson(entry))} /> {label(agent)} <small>{whereabouts(agent)}</small>
    </>
  );
  const state = (
    <span class="state">
      {stateWord(agent)} {agent.since && <Age since={agent.since} />}
    </span>
  );
  return (
    <Page title={title} aside={state}>
      <div class="toolbar stack">
        {about && <p class="soft job">{line(about)}</p>}
        <div class="options">
          <Buttons buttons={offers.slice(0, PROMINENT)} acting={acting} agent={agent.id} />
          <Buttons buttons={offers.slice(PROMINENT)} acting={acting} agent={agent.id} look="bare" />
        </div>
        <Refusal acting={acting} agent={agent.id} />
      </div>
      <div class="scroll" ref={scroll}>
        <div class="stack alerts">
          <Alerts entry={entry} onSay={() => summon({})} isOnItsPage />
          {agent.resume && !agent.helper && <Copyable label="Resume it in a terminal" text={agent.resume} />}
        </div>
        <Tabs tabs={tabs} tab={tab} onPick={setTab} />
        <div role="tabpanel" aria-label={tab}>
          {tab === "Report" && agent.helper && <Report helper={agent.helper} />}
          {tab === "Diff" && <DiffView agent={agent} />}
          {tab === "Conversation" && <Conversation entry={entry} />}
          {tab === "Details" && <Details agent={agent} />}
        </div>
      </div>
      {canHear(agent) && (
        <footer class="foot">
          <SayBox agent={agent} summons={summons} />
        </footer>
      )}
    </Page>
  );
}

function tabsOf({ helper }: Agent): Tab[] {
  const report: Tab[] = helper?.report ? ["Report"] : [];
  const diff: Tab[] = helper?.worktree && !helper.finished ? ["Diff"] : [];
  return [...report, ...diff, "Conversation", "Details"];
}

function firstTab({ helper, activity }: Agent, pane: Pane): Tab {
  if (pane === "review" && helper?.changes) return "Diff";
  return helper?.report && activity !== "working" ? "Report" : "Conversation";
}

function Tabs({ tabs, tab, onPick }: { tabs: Tab[]; tab: Tab; onPick(tab: Tab): void }): JSX.Element {
  const onKeyDown = (event: JSX.TargetedKeyboardEvent<HTMLElement>): void => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    const next = event.currentTarget.children[(tabs.indexOf(tab) + step + tabs.length) % tabs.length] as HTMLElement;
    next.focus();
    next.click();
  };
  return (
    <div class="tabs" role="tablist" onKeyDown={onKeyDown}>
      {tabs.map((each) => (
        <button
          key={each}
          type="button"
          role="tab"
          aria-selected={each === tab}
          tabIndex={each === tab ? 0 : -1}
          onClick={() => onPick(each)}
        >
          {each}
        </button>
      ))}
    </div>
  );
}

function Report({ helper }: { helper: HelperView }): JSX.Element {
  return (
    <div class="stack padded report">
      <Markdown text={helper.report ?? ""} doubted={helper.not_looked_at} />
      {helper.not_looked_at && (
        <p class="soft small words">
          Named here, but never read, found or edited: {visible(helper.not_looked_at.join(", "))}
        </p>
      )}
    </div>
  );
}
