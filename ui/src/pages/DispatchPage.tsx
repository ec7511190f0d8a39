// Hands a job to a new helper.

import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { on } from "../host";
import type { Access, Dispatch } from "../model";
import { Pending, Refusal } from "../parts/Buttons";
import { Segments, Select, TextField } from "../parts/Fields";
import { Icon } from "../parts/Icon";
import { Page } from "../parts/Page";
import { TodoPicker, useHandover } from "../parts/TodoPicker";
import { news, useActing } from "../state/acting";
import { usePart } from "../state/cell";
import { draft, setDraft, useDraft } from "../state/drafts";
import { type Entry, entries } from "../state/fleet";
import { route } from "../state/route";
import { capital, label } from "../text";
import { chosenEngine, EnginePicker, HostPicker, ProjectPicker, useMachine, useProject } from "./Pickers";

const NAMES = ["ada", "bo", "cy", "dee", "eli", "fay", "gus", "hal", "ida", "jo", "kit", "lin"];
const ACCESS: Record<Access, string> = {
  ask: "Asks before every edit and command.",
  edit: "Edits its own folder freely, and asks for anything else.",
  full: "Never asks. It can do whatever you can.",
};
const PLACES = [
  { value: "", label: "A worktree of its own" },
  { value: "changes", label: "A worktree, with my uncommitted changes" },
  { value: "here", label: "The project's folder itself" },
  { value: "checkout", label: "Another checkout…" },
];
/** These belong to one job. The other choices are remembered for the next. */
const SPENT = ["job", "name", "brief", "kind", "handover"];

export function DispatchPage(): JSX.Element {
  const [acting, machine] = [useActing(), useMachine()];
  const { host, value: choices } = machine;
  const project = useProject(host, choices?.projects ?? []);
  const handover = useHandover("handover", host, choices && project.path);
  const [[savedAccess, saveAccess], [place, setPlace]] = [useDraft("access"), useDraft("place")];
  // Full access is granted for one job, never by habit, so it is not among the drafts.
  const [isFull, setFull] = useState(false);
  const access = (isFull ? "full" : savedAccess || "edit") as Access;
  const setAccess = (level: string): void => {
    setFull(level === "full");
    if (level !== "full") saveAccess(level);
  };
  const name = usePart(entries, freeName);
  const form = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => form.current?.querySelector("textarea")?.focus(), []);
  const submit = async (event: Event): Promise<void> => {
    event.preventDefault();
    if (!choices) return;
    const order = {
      ...typedOrder(name),
      ...chosenEngine(choices),
      project: project.path,
      access,
      todos: handover.picked,
    };
    const reply = await acting.run(on(host, { action: "dispatch", ...order }), SPENT);
    if (reply?.reply !== "dispatched") return;
    setDraft(project.name, project.path);
    news.set({ text: [`Dispatched ${label(reply.value)}.`, ...(reply.value.notes ?? [])].join("\n") });
    if (route.value.page === "dispatch") route.set({ page: "list" });
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.current?.requestSubmit();
  };
  const levels = Object.keys(ACCESS).map((level) => ({ value: level, label: capital(level) }));
  return (
    <Page title="New helper">
      <form class="fills" ref={form} onSubmit={submit} onKeyDown={onKeyDown}>
        <div class="scroll stack padded loose">
          <TextField
            label="Job"
            draft="job"
            hint="What should it do? It knows only what you write here."
            rows={4}
            isNeeded
          />
          <HostPicker {...machine} />
          {choices ? (
            <>
              <ProjectPicker {...project} />
              <EnginePicker host={host} choices={choices} />
            </>
          ) : (
            <Pending failure={machine.failure} />
          )}
          <div>
            <div class="pair">
              <Segments label="Access" value={access} options={levels} onPick={setAccess} />
              <TextField label="Name" draft="name" hint={name} />
            </div>
            <p class={access === "full" ? "note trouble" : "note"}>{ACCESS[access]}</p>
          </div>
          <Select label="Works in" value={place} options={PLACES} onPick={setPlace} />
          {place === "checkout" && <TextField label="Checkout" draft="checkout" isNeeded />}
          <TodoPicker {...handover} />
          <MoreOptions />
        </div>
        <footer class="foot stack">
          <Refusal acting={acting} />
          <button type="submit" class="primary large" aria-disabled={acting.isBusy || !choices}>
            {acting.isBusy ? "Starting…" : "Dispatch"}
          </button>
        </footer>
      </form>
    </Page>
  );
}

function MoreOptions(): JSX.Element {
  // A remembered limit is never out of sight.
  const startsOpen = useRef(["brief", "kind", "bash-timeout", "max-tokens", "max-time"].some(draft)).current;
  return (
    <details class="more" open={startsOpen}>
      <summary>
        <Icon name="forward" /> Brief, kind and limits
      </summary>
      <div class="stack loose">
        <TextField label="Brief" draft="brief" hint="Background that follows the job" rows={3} />
        <div class="pair">
          <TextField label="Kind" draft="kind" hint="coder, reviewer…" />
          <TextField label="Limit for one command" draft="bash-timeout" hint="As in the settings" />
        </div>
        <div class="pair">
          <TextField label="Token budget" draft="max-tokens" hint="None" isNumber />
          <TextField label="Time budget" draft="max-time" hint="None, or such as 45m" />
        </div>
      </div>
    </details>
  );
}

function typedOrder(fallbackName: string): Omit<Dispatch, "runtime"> {
  const optional = (key: string): string | undefined => draft(key).trim() || undefined;
  const place = draft("place");
  return {
    name: optional("name") ?? fallbackName,
    job: draft("job"),
    brief: draft("brief") || undefined,
    kind: optional("kind"),
    here: place === "here",
    with_changes: place === "changes",
    checkout: place === "checkout" ? optional("checkout") : undefined,
    bash_timeout: optional("bash-timeout"),
    max_tokens: optional("max-tokens") ? Number(draft("max-tokens")) : undefined,
    max_time: optional("max-time"),
  };
}

function freeName(all: ReadonlyMap<string, Entry>): string {
  const taken = new Set([...all.values()].map(({ agent }) => agent.name));
  for (let round = 1; ; round += 1) {
    const free = NAMES.map((name) => (round > 1 ? `${name}${round}` : name)).find((name) => !taken.has(name));
    if (free) return free;
  }
}
