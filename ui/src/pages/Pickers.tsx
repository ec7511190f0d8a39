// The choices that several forms share. Each is remembered as a draft.

import type { JSX } from "preact";
import { on } from "../host";
import type { Choices, Dispatch } from "../model";
import { Segments, Select, TextField, Tick } from "../parts/Fields";
import { type Queried, useQuery } from "../state/acting";
import { draft, setDraft, useDraft } from "../state/drafts";
import { folderName, line, visible } from "../text";

/** No path or model is spelt like this. */
const OTHER = "\n";

export type Machine = Queried<Choices> & { host?: string; hosts: string[] };

/** The chosen machine and what it offers. */
export function useMachine(version?: unknown): Machine {
  const local = useQuery("choices", { action: "choices" }, version);
  const [saved] = useDraft("host");
  const hosts = local.value?.hosts ?? [];
  const host = hosts.find((each) => each === saved);
  const remote = useQuery("choices", host ? on(host, { action: "choices" }) : undefined, version);
  return { ...(host ? remote : local), host, hosts };
}

export function HostPicker({ host, hosts }: Machine): JSX.Element | null {
  if (hosts.length === 0) return null;
  const options = [{ value: "", label: "This machine" }, ...hosts.map((each) => ({ value: each, label: line(each) }))];
  return <Select label="Machine" value={host ?? ""} options={options} onPick={(each) => setDraft("host", each)} />;
}

export type Project = { path: string; picked: string; offered: string[]; name: string };

export function useProject(host: string | undefined, known: string[]): Project {
  const name = `project ${host ?? ""}`;
  const [[saved], [typed]] = [useDraft(name), useDraft(`${name} typed`)];
  const offered = [...new Set([...known, ...(saved && saved !== OTHER ? [saved] : [])])];
  const picked = saved || (offered[0] ?? OTHER);
  return { path: picked === OTHER ? typed.trim() : picked, picked, offered, name };
}

export function ProjectPicker({ picked, offered, name }: Project): JSX.Element {
  const options = offered.map((path) => ({ value: path, label: `${folderName(path)}  ·  ${line(path)}` }));
  return (
    <>
      {offered.length > 0 && (
        <Select
          label="Project"
          value={picked}
          options={[...options, { value: OTHER, label: "Another folder…" }]}
          onPick={(path) => setDraft(name, path)}
        />
      )}
      {picked === OTHER && <TextField label="Project folder" draft={`${name} typed`} hint="~/code/api" isNeeded />}
    </>
  );
}

export function chosenEngine(choices: Choices): Pick<Dispatch, "runtime" | "model" | "unlisted_model"> {
  const installed = choices.runtimes.filter((each) => each.installed);
  const runtime = (installed.find(({ name }) => name === draft("runtime")) ?? installed[0] ?? choices.runtimes[0])
    ?.name;
  const picked = draft(`model ${runtime}`);
  const isTyped = picked === OTHER;
  return {
    runtime: runtime ?? "",
    model: (isTyped ? draft(`model ${runtime} typed`).trim() : picked) || undefined,
    unlisted_model: isTyped && Boolean(draft(`model ${runtime} unlisted`)),
  };
}

export function EnginePicker({ host, choices }: { host?: string; choices: Choices }): JSX.Element {
  const [, setRuntime] = useDraft("runtime");
  const { runtime } = chosenEngine(choices);
  const [[model, setModel], [unlisted, setUnlisted]] = [
    useDraft(`model ${runtime}`),
    useDraft(`model ${runtime} unlisted`),
  ];
  const models = useQuery("models", on(host, { action: "models", runtime }));
  const names = new Set([...(models.value ?? []), ...(model && model !== OTHER ? [model] : [])]);
  const modelOptions = [
    { value: "", label: "Its own default" },
    ...[...names].map((name) => ({ value: name, label: line(name) })),
    ...(models.value || models.failure ? [] : [{ value: "…", label: "Asking for its models…", disabled: true }]),
    { value: OTHER, label: "Another model…" },
  ];
  const runtimes = choices.runtimes.map((each) => ({ value: each.name, label: each.title, disabled: !each.installed }));
  return (
    <>
      <div class="pair">
        <Segments label="Runtime" value={runtime} options={runtimes} onPick={setRuntime} />
        <Select label="Model" value={model} options={modelOptions} onPick={setModel} />
      </div>
      {models.failure && <p class="trouble small words">{visible(models.failure.message)}</p>}
      {model === OTHER && (
        <>
          <TextField label="Model name" draft={`model ${runtime} typed`} isNeeded />
          <Tick isOn={Boolean(unlisted)} onFlip={(isOn) => setUnlisted(isOn ? "yes" : "")}>
            Use it although the runtime does not list it
          </Tick>
        </>
      )}
    </>
  );
}
