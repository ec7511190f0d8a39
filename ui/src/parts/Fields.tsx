// The controls of forms.

import type { ComponentChildren, JSX } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { useDraft } from "../state/drafts";
import { Icon } from "./Icon";

export type Option = { value: string; label: string; disabled?: boolean };
type Choice = { label: string; value: string; options: Option[]; onPick(value: string): void };

export function Select({ label, value, options, onPick }: Choice): JSX.Element {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <span class="select">
        <select id={id} value={value} onChange={(event) => onPick(event.currentTarget.value)}>
          {options.map((option) => (
            <option key={option.value} value={option.value} disabled={option.disabled}>
              {option.label}
            </option>
          ))}
        </select>
        <Icon name="down" />
      </span>
    </div>
  );
}

export function Segments({ label, value, options, onPick }: Choice): JSX.Element {
  const name = useId();
  return (
    <fieldset class="field">
      <legend>{label}</legend>
      <div class="segments">
        {options.map((option) => (
          <label key={option.value}>
            <input
              type="radio"
              name={name}
              checked={option.value === value}
              disabled={option.disabled}
              onChange={() => onPick(option.value)}
            />
            <span>{option.label}</span>
          </label>
        ))}
      </div>
    </fieldset>
  );
}

type TickProps = { isOn: boolean; onFlip(isOn: boolean): void; group?: string; children: ComponentChildren };

/** A checkbox, or in a `group` a radio button. */
export function Tick({ isOn, onFlip, group, children }: TickProps): JSX.Element {
  return (
    <label class="tick">
      <input
        type={group ? "radio" : "checkbox"}
        name={group}
        checked={isOn}
        onChange={(event) => onFlip(event.currentTarget.checked)}
      />
      <span>{children}</span>
    </label>
  );
}

type TextProps = { label: string; draft: string; hint?: string; rows?: number; isNumber?: boolean; isNeeded?: boolean };

/** A labelled field whose text is kept as the draft of that name. */
export function TextField({ label, draft, hint, rows, isNumber, isNeeded }: TextProps): JSX.Element {
  const [[value, setValue], id] = [useDraft(draft), useId()];
  const onInput = (event: { currentTarget: { value: string } }): void => setValue(event.currentTarget.value);
  const shared = { id, value, onInput, placeholder: hint, required: isNeeded, spellcheck: false };
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {rows ? <textarea rows={rows} {...shared} /> : <input {...shared} pattern={isNumber ? "[0-9]+" : undefined} />}
    </div>
  );
}

type ComposerProps = {
  label: string;
  hint: string;
  draft: string;
  isBusy: boolean;
  /** Takes the focus whenever this changes to something true. */
  summons?: unknown;
  /** Without it, there is no button. */
  onSend?(text: string): void;
  verb?: string;
};

/** A box that grows with its text. Enter sends, and the text stays until an action has spent it. */
export function Composer({ label, hint, draft, isBusy, summons, onSend, verb = "Send" }: ComposerProps): JSX.Element {
  const [text, setText] = useDraft(draft);
  const box = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => void (summons && box.current?.focus()), [summons]);
  const send = (): void => {
    if (text.trim()) onSend?.(text);
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || !onSend) return;
    event.preventDefault();
    send();
  };
  return (
    <div class="composer" aria-busy={isBusy}>
      <div class="grows" data-text={text}>
        <textarea
          ref={box}
          rows={1}
          aria-label={label}
          placeholder={hint}
          value={text}
          readOnly={isBusy}
          spellcheck={false}
          onInput={(event) => setText(event.currentTarget.value)}
          onKeyDown={onKeyDown}
        />
      </div>
      {onSend && (
        <button type="button" class="primary square" aria-label={verb} disabled={!text.trim() || isBusy} onClick={send}>
          <Icon name="send" />
        </button>
      )}
    </div>
  );
}
