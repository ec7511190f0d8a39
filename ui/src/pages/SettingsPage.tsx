// The settings file as a form, with the switches that are not in it.

import type { JSX } from "preact";
import { useEffect, useId, useState } from "preact/hooks";
import { on } from "../host";
import { Problems } from "../list/Header";
import type { RuntimeChoice, SettingsView, SettingView } from "../model";
import { acts, Buttons, Pending, Refusal } from "../parts/Buttons";
import { Page } from "../parts/Page";
import { successes, useActing, useQuery } from "../state/acting";
import { useCell } from "../state/cell";
import { useDraft } from "../state/drafts";
import { overview } from "../state/fleet";
import { capital, timeOfDay, visible } from "../text";
import { HostPicker, useMachine } from "./Pickers";

export function SettingsPage(): JSX.Element {
  const { problems } = useCell(overview);
  const { value: read, failure } = useQuery("settings", { action: "settings" }, problems.join());
  // A change is answered with the new settings, so the old value never shows again in between.
  const [saved, setSaved] = useState<SettingsView>();
  useEffect(() => setSaved(undefined), [read]);
  const view = saved ?? read;
  const machine = useMachine(useCell(successes));
  return (
    <Page title="Settings">
      <div class="scroll stack padded loose">
        <Switches />
        <section class="stack">
          <h2>Your own sessions</h2>
          <HostPicker {...machine} />
          <ul class="items">
            {machine.value?.runtimes.map((runtime) => (
              <Connection key={runtime.name} runtime={runtime} host={machine.host} />
            ))}
          </ul>
          {!machine.value && <Pending failure={machine.failure} />}
        </section>
        <section class="stack">
          <h2>This machine's settings</h2>
          <ul class="items">
            {view?.settings.map((setting) => (
              <Setting key={setting.key} setting={setting} onSaved={setSaved} />
            ))}
          </ul>
          {view ? <p class="note words">Kept in {visible(view.path)}</p> : <Pending failure={failure} />}
        </section>
      </div>
      <Problems problems={view?.problems ?? []} />
    </Page>
  );
}

function Switches(): JSX.Element {
  const acting = useActing();
  const { paused_until } = useCell(overview);
  const pauses = paused_until
    ? [acts("Turn on", { action: "pause" })]
    : ["30m", "1h", "8h"].map((length) => acts(`Pause ${length}`, { action: "pause", length }));
  return (
    <section class="stack">
      <ul class="items">
        <li class="item">
          <p class="wide">Notifications {paused_until && `are paused until ${timeOfDay(paused_until)}`}</p>
          <Buttons buttons={pauses} acting={acting} />
        </li>
        <li class="item">
          <p class="wide">Helpers on this machine</p>
          <Buttons buttons={[acts("Stop all", { action: "stop_all" })]} acting={acting} />
        </li>
      </ul>
      <Refusal acting={acting} />
    </section>
  );
}

function Connection({ runtime, host }: { runtime: RuntimeChoice; host?: string }): JSX.Element {
  const acting = useActing();
  const action = runtime.connected ? "disconnect" : "connect";
  const button = acts(capital(action), on(host, { action, runtime: runtime.name }));
  const adds = `${runtime.connected ? "Has" : "Connect adds"} ${runtime.connect_adds}.`;
  return (
    <li>
      <div class="item">
        <div class="wide">
          <p>{runtime.title}</p>
          <p class="soft small">{runtime.installed ? visible(adds) : "Not installed."}</p>
        </div>
        {(runtime.installed || runtime.connected) && <Buttons buttons={[button]} acting={acting} />}
      </div>
      <Refusal acting={acting} />
    </li>
  );
}

function Setting({ setting, onSaved }: { setting: SettingView; onSaved(view: SettingsView): void }): JSX.Element {
  const [acting, id] = [useActing(), useId()];
  // The draft has a mark in front, to tell an emptied field from an untouched one.
  const name = `setting ${setting.key}`;
  const [typed, setTyped] = useDraft(name);
  const set = async (value: string): Promise<void> => {
    const reply = await acting.run({ action: "set", key: setting.key, value: value.trim() || undefined }, [name]);
    if (reply?.reply === "settings") onSaved(reply.value);
  };
  const commit = (): void => void (typed && set(typed.slice(1)));
  const isSwitch = setting.default === "true" || setting.default === "false";
  return (
    <li>
      <div class="item">
        <label class="wide" for={id}>
          <code>{setting.key}</code>
          <span class="soft small about">{visible(setting.about)}</span>
        </label>
        {isSwitch ? (
          <input
            id={id}
            type="checkbox"
            class="switch"
            checked={setting.value === "true"}
            onChange={(event) => set(String(event.currentTarget.checked))}
          />
        ) : (
          <input
            id={id}
            class={/^\d/.test(setting.default) ? "short" : "long"}
            value={typed ? typed.slice(1) : setting.value}
            placeholder={setting.default}
            spellcheck={false}
            onInput={(event) => setTyped(`=${event.currentTarget.value}`)}
            onBlur={commit}
            onKeyDown={(event) => event.key === "Enter" && commit()}
          />
        )}
      </div>
      <Refusal acting={acting} />
    </li>
  );
}
