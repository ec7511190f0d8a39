// Why an agent has its state, what it has used, and what it has been doing.

import { Fragment, type JSX } from "preact";
import type { Agent, Command, Detail } from "../model";
import { acts, Buttons, Pending, Refusal } from "../parts/Buttons";
import { TextField } from "../parts/Fields";
import { Age } from "../parts/Time";
import { news, useActing, useQuery } from "../state/acting";
import { draft } from "../state/drafts";
import { entries } from "../state/fleet";
import { capital, duration, figure, label, visible } from "../text";

export function Details({ agent }: { agent: Agent }): JSX.Element {
  const { value: detail, failure } = useQuery("detail", { action: "show", agent: agent.id }, agent);
  if (!detail) return <Pending failure={failure} />;
  const { recent, helper } = detail;
  const inside = (path: string): string =>
    path.startsWith(`${detail.cwd}/`) ? path.slice(detail.cwd.length + 1) : path;
  const todos = detail.todos.map((todo) => `${todo.text}${todo.done ? ` (done: ${todo.done})` : ""}`);
  return (
    <div class="stack padded loose">
      <dl class="facts">
        {facts(detail).map(([name, value]) => (
          <Fragment key={name}>
            <dt>{name}</dt>
            <dd class="words">{visible(value)}</dd>
          </Fragment>
        ))}
      </dl>
      <Listing title="Could not be read" items={detail.unreadable} />
      {detail.commands.length > 0 && (
        <section class="stack">
          <h2>Commands running</h2>
          {detail.commands.map((command) => (
            <Running key={command.id} agent={detail} command={command} />
          ))}
        </section>
      )}
      <Listing title="To-dos" items={todos} />
      <Listing title="Edited lately" items={recent.edited.map(inside)} />
      <Listing title="Read lately" items={recent.read.map(inside)} />
      <Listing title="Found by searches" items={recent.surfaced.map(inside)} />
      <Listing title="Tool calls" items={recent.calls.map((call) => `${call.name} ${call.target}`)} />
      {helper && detail.resume && <Copyable label="Resume it in a terminal" text={detail.resume} />}
      {helper && !helper.finished && <Budget agent={detail} />}
    </div>
  );
}

function facts(detail: Detail): [string, string][] {
  const { helper, context_tokens: used, context_window: room } = detail;
  const lead = helper && entries.value.get(helper.dispatcher)?.agent;
  const share = used && room ? ` of ${figure(room)} (${Math.round((100 * used) / room)}%)` : "";
  const budget = helper?.max_tokens ? ` of ${figure(helper.max_tokens)}` : "";
  const all = {
    Why: capital(detail.why),
    Trouble: detail.trouble,
    Job: helper?.job,
    "Sent by": helper && (lead ? label(lead) : helper.dispatcher === "user" ? "You" : helper.dispatcher),
    Kind: helper?.kind,
    Access: helper?.access,
    Model: detail.model,
    Tokens: detail.tokens !== undefined && figure(detail.tokens) + budget,
    Context: used !== undefined && figure(used) + share,
    "Time budget": helper?.max_seconds && duration(helper.max_seconds * 1000),
    Queued: helper?.queued && `${helper.queued} not yet delivered`,
    Folder: detail.cwd,
    Branch: detail.branch,
    "Saved as": helper?.saved,
    Started: detail.started && new Date(detail.started).toLocaleString(),
    Session: detail.session,
    Process: detail.pid && String(detail.pid),
  };
  return Object.entries(all).filter((fact): fact is [string, string] => Boolean(fact[1]));
}

function Listing({ title, items }: { title: string; items: string[] }): JSX.Element | null {
  if (items.length === 0) return null;
  return (
    <section>
      <h2>{title}</h2>
      <ul class="listing">
        {items.map((item, index) => (
          <li key={index}>{visible(item)}</li>
        ))}
      </ul>
    </section>
  );
}

function Running({ agent, command }: { agent: Agent; command: Command }): JSX.Element {
  const acting = useActing();
  const target = { agent: agent.id, command: command.id };
  const buttons = [acts("End command", { action: "end_command", ...target })];
  if (!command.background) buttons.push(acts("Allow longer", { action: "extend", ...target }));
  return (
    <>
      <pre>{visible(command.text)}</pre>
      <div class="options">
        <Buttons buttons={buttons} acting={acting} agent={agent.id} />
        <span class="state">
          {command.background ? "in the background" : command.overdue && "overdue"} <Age since={command.since} />
        </span>
      </div>
      <Refusal acting={acting} />
    </>
  );
}

function Budget({ agent }: { agent: Agent }): JSX.Element {
  const acting = useActing();
  const [tokens, time] = [`max-tokens ${agent.id}`, `max-time ${agent.id}`];
  const raise = async (event: Event): Promise<void> => {
    event.preventDefault();
    const budget = {
      max_tokens: draft(tokens) ? Number(draft(tokens)) : undefined,
      max_time: draft(time) || undefined,
    };
    if (budget.max_tokens === undefined && !budget.max_time) return;
    await acting.run({ action: "extend", agent: agent.id, ...budget }, [tokens, time]);
  };
  return (
    <form class="stack" onSubmit={raise}>
      <h2>Budget</h2>
      <div class="pair">
        <TextField label="Tokens" draft={tokens} hint="500000" isNumber />
        <TextField label="Working time" draft={time} hint="45m" />
        <button type="submit" aria-disabled={acting.isBusy}>
          Set budget
        </button>
      </div>
      <Refusal acting={acting} />
    </form>
  );
}

export function Copyable({ label, text }: { label: string; text: string }): JSX.Element {
  const copy = async (): Promise<void> => {
    try {
      await navigator.clipboard.writeText(text);
      news.set({ text: "Copied." });
    } catch {
      news.set({ text: "The clipboard is out of reach. Select the text and copy it." });
    }
  };
  return (
    <section>
      <h2>{label}</h2>
      <div class="pair">
        <pre class="wide">{visible(text)}</pre>
        <button type="button" onClick={copy}>
          Copy
        </button>
      </div>
    </section>
  );
}
