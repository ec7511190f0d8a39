// The work in a helper's worktree that has not been taken.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Agent, FileDiff } from "../model";
import { Pending } from "../parts/Buttons";
import { Icon } from "../parts/Icon";
import { Patch, Tally } from "../parts/Patch";
import { useQuery } from "../state/acting";
import { visible } from "../text";

/** Files past this many changed lines start folded, so that a large diff opens at once. */
const OPEN_LINES = 1500;

export function DiffView({ agent }: { agent: Agent }): JSX.Element {
  const version = JSON.stringify([agent.activity, agent.helper?.changes]);
  const { value: diff, failure } = useQuery("diff", { action: "diff", agent: agent.id }, version);
  if (!diff) return <Pending failure={failure} />;
  if (diff.files.length === 0) return <p class="blank">There are no changes to take.</p>;
  let lines = 0;
  return (
    <div class="stack padded">
      <p class="soft">
        <Tally {...diff.changes} />
      </p>
      {diff.files.map((file) => {
        const startsOpen = lines + file.added + file.removed <= OPEN_LINES;
        if (startsOpen) lines += file.added + file.removed;
        return <FileView key={file.path} file={file} startsOpen={startsOpen} />;
      })}
    </div>
  );
}

function FileView({ file, startsOpen }: { file: FileDiff; startsOpen: boolean }): JSX.Element {
  const [isOpen, setOpen] = useState(startsOpen);
  const missing = file.binary ? "A binary file." : "Too large to show here.";
  return (
    <details class="file" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Icon name="forward" />
        <span class="path">{visible(file.path)}</span>
        {!file.binary && <Tally added={file.added} removed={file.removed} />}
      </summary>
      {isOpen && (file.patch && !file.binary ? <Patch patch={file.patch} /> : <p class="soft padded">{missing}</p>)}
    </details>
  );
}
