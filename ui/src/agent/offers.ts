// Which buttons are worth showing. Whether an action is allowed is the program's to say, and it may still refuse.

import type { Agent, Button } from "../model";
import { acts, opens } from "../parts/Buttons";
import type { Entry } from "../state/fleet";
import { warningsOf } from "./Alerts";

export function canHear({ helper, status }: Agent): boolean {
  return helper ? !helper.finished : status === "live";
}

/** The few that fit on a helper's row. */
export function rowOffers(entry: Entry): Button[] {
  const { id: agent, helper } = entry.agent;
  if (!helper) return [];
  if (helper.finished) return [acts("Forget", { action: "forget", agent })];
  const say = opens("Say", "say");
  if (isAtWork(entry.agent)) return unoffered(entry, [say, acts("Stop", { action: "stop", agent })]);
  const take = helper.changes ? [acts("Take", { action: "take", agent })] : [];
  return unoffered(entry, [say, ...take, acts("Finish", { action: "finish", agent })]);
}

export function pageOffers(entry: Entry): Button[] {
  const { id: agent, helper, status, muted } = entry.agent;
  const mute = acts(muted ? "Unmute" : "Mute", { action: "mute", agent, muted: !muted });
  const stop = acts("Stop", { action: "stop", agent });
  if (!helper) return status === "live" ? [acts("Go to terminal", { action: "focus", agent }), mute] : [];
  if (helper.finished) return [acts("Forget", { action: "forget", agent })];
  if (isAtWork(entry.agent)) return unoffered(entry, [stop, mute]);
  const offers = [
    helper.worktree !== undefined && acts("Take", { action: "take", agent }),
    acts("Finish", { action: "finish", agent }),
    status === "stopped" && acts("Resume", { action: "resume", agent }),
    status === "live" && stop,
    status !== "stopped" && acts("Keep", { action: "keep", agent }),
    opens("Retry elsewhere", "retry"),
    mute,
  ];
  return unoffered(
    entry,
    offers.filter((offer) => offer !== false),
  );
}

function isAtWork({ activity }: Agent): boolean {
  return activity !== undefined && activity !== "idle";
}

function unoffered(entry: Entry, buttons: Button[]): Button[] {
  const offered = warningsOf(entry).flatMap((notice) => notice.buttons.map(({ label }) => label));
  return buttons.filter(({ label }) => !offered.includes(label));
}
