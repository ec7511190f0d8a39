// A unified diff, with its lines coloured and numbered.

import type { JSX } from "preact";
import type { Changes } from "../model";
import { count, visible } from "../text";

export function Patch({ patch }: { patch: string }): JSX.Element {
  const all = visible(patch).replace(/\n$/, "").split("\n");
  const first = all.findIndex((text) => text.startsWith("@@"));
  // The file's heading has said the rest, but not that it is new, gone or executable.
  const isWorthShowing = (text: string, index: number): boolean =>
    (first >= 0 && index >= first) || !/^(diff --git|index|---|\+\+\+) /.test(text);
  let [before, after] = [0, 0];
  const lines = all.filter(isWorthShowing).map((text) => {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(text);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    const kind = { "+": "added", "-": "removed", " ": "same" }[text.charAt(0)] ?? "about";
    const number = { added: after, removed: before, same: after }[kind];
    if (kind === "removed" || kind === "same") before += 1;
    if (kind === "added" || kind === "same") after += 1;
    return { text, kind, number };
  });
  return (
    <div class="patch">
      {lines.map(({ text, kind, number }, index) => (
        <div key={index} class={kind} data-number={number}>
          <span>{text}</span>
        </div>
      ))}
    </div>
  );
}

export function Tally({ files, added, removed }: Omit<Changes, "files"> & { files?: number }): JSX.Element {
  return (
    <span class="tally">
      {files !== undefined && `${count(files, "file")} `}
      <span class="added">+{added}</span> <span class="removed">−{removed}</span>
    </span>
  );
}
