//! The state of one `pi` process, from the surest evidence that there is.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use turnminder_rules::Time;
use turnminder_rules::digest::{Call, Digest, End, Work};
use turnminder_rules::peer::{Reach, State};
use turnminder_rules::question::AskKind;

use super::terminal::{Terminal, setting};
use crate::json::ValueExt;
use crate::look::{FollowUp, Look, Verdict};
use crate::pi::{ABOUT, dialog};
use crate::transcript::{Depth, Transcript};

/// A call that no extension holds up has started its command, or ended, by then.
const CALL_DELAY: Duration = Duration::from_millis(700);
/// The entry that announces a retry follows the error by a few milliseconds.
const RETRY_DELAY: Duration = Duration::from_millis(80);
/// A request to the model has its connection, or has failed, by then.
const CONNECTING: Duration = Duration::from_secs(12);
/// A retry goes where the failed request has just been, so it connects sooner.
const RECONNECTING: Duration = Duration::from_secs(2);

struct Judge<'a, 'b> {
    terminal: &'a Terminal,
    look: &'a mut Look<'b>,
    follow_up: &'a mut FollowUp,
    last_sign: Time,
    is_own_file: bool,
}

/// The verdict, and whether the linked file still counts as this process's. `None` while it is too soon to tell.
pub fn of(terminal: &Terminal, look: &mut Look, follow_up: &mut FollowUp) -> Option<(Verdict, bool)> {
    let last_sign = terminal.digest().and_then(|digest| digest.last_sign).unwrap_or_default();
    let mut judge = Judge { terminal, look, follow_up, last_sign, is_own_file: true };
    judge.verdict().map(|verdict| (verdict, judge.is_own_file))
}

pub fn glance(file: &Path) -> Digest {
    let mut transcript = Transcript::new(file.to_owned(), ABOUT.format, Depth::Glance);
    transcript.catch_up();
    transcript.digest
}

impl Judge<'_, '_> {
    fn verdict(&mut self) -> Option<Verdict> {
        let terminal = self.terminal;
        // A turn that an earlier process left open stays open for good.
        let open_turn = terminal.digest().and_then(|digest| {
            let started = digest.turn.as_ref()?.started?;
            (digest.in_turn() && started >= terminal.process.started).then_some((digest, started))
        });
        if terminal.process.suspended {
            return Some(Verdict::suspended(self.last_sign));
        }
        if let Some(report) = &terminal.report {
            return Some(self.reported(report));
        }
        if let Some(command) = terminal.commands.first() {
            let since = open_turn.map_or(command.since, |(_, started)| started);
            return Some(Verdict::new(State::Working, since, "it has a command running"));
        }
        if terminal.conversation.as_ref().map_or(!terminal.spoiled.is_empty(), |known| known.main.is_unreadable()) {
            return Some(self.unknown("its session file cannot be read"));
        }
        let Some((digest, started)) = open_turn else { return self.between_turns() };
        let working = Verdict::new(State::Working, started, "its session has a turn that has not ended");
        let has_run =
            |at: Time, call: &Call| call.work == Work::Shell && terminal.ran_at + Duration::from_millis(40) >= at;
        let otherwise = match digest.open_calls.iter().find(|(at, call)| !has_run(*at, call)) {
            Some((at, call)) => self.held_by(*at, call),
            None if digest.retries > 0 => self.retry_cancelled(digest.retries),
            None if terminal.link.is_inferred => self.left_by_another(),
            None => None,
        };
        Some(otherwise.unwrap_or(working))
    }

    fn reported(&self, report: &Value) -> Verdict {
        let since = Time(report["since"].as_i64().unwrap_or_default());
        let state = match report.text("state") {
            "waiting" => State::waiting(dialog::ask(&report["dialog"]), since.0.to_string(), Reach::TerminalOnly),
            "idle" if self.terminal.commands.is_empty() => State::Idle,
            _ => State::Working,
        };
        Verdict::new(state, since, "turnminder's extension in it says so")
    }

    fn between_turns(&mut self) -> Option<Verdict> {
        let terminal = self.terminal;
        for digest in terminal.link.contested.iter().map(|file| glance(file)).filter(Digest::in_turn) {
            if self.is_settling(digest.last_sign.unwrap_or_default(), CALL_DELAY) {
                return None;
            }
            if !digest.is_awaiting_model() || self.is_connected() {
                return Some(
                    self.unknown("a session in its folder is in mid-turn, and more than one pi could have it"),
                );
            }
        }
        let ended = terminal.digest().and_then(|digest| digest.turn.as_ref()?.ended.as_ref());
        match ended.filter(|(at, _)| *at >= terminal.process.started) {
            Some((at, End::Failed(_))) if self.is_settling(*at, RETRY_DELAY) => None,
            Some((at, _)) => Some(Verdict::new(State::Idle, *at, "its session's last message ends the turn")),
            None if terminal.link.file.is_none() && self.is_connected() => {
                Some(Verdict::new(State::Unknown, self.look.now, "it has a connection open, but no session file"))
            }
            None => Some(Verdict::new(State::Idle, self.last_sign, "it has written no turn since it started")),
        }
    }

    /// An extension's prompt leaves no entry. It shows as a call that neither runs nor returns.
    fn held_by(&mut self, at: Time, call: &Call) -> Option<Verdict> {
        let ask = call.ask.clone()?;
        if ask.kind != AskKind::Question && self.is_settling(at, CALL_DELAY) {
            return None;
        }
        if self.terminal.link.is_inferred && !self.terminal.link.is_from_start {
            return Some(self.unknown("the open call in its folder may be that of a pi which has exited"));
        }
        let is_busy = || self.is_connected() || !self.look.machine.children(self.terminal.process.id.pid).is_empty();
        let why = match call.work {
            _ if ask.kind == AskKind::Question => "its session ends with a call to a question tool",
            Work::Shell | Work::Edit | Work::Read => "its session ends with a call that has not started",
            _ if is_busy() => return None,
            _ => {
                return Some(self.unknown("an extension's tool is at work or asking; `turnminder connect` would tell"));
            }
        };
        Some(Verdict::new(State::waiting(ask, &call.id, Reach::Hook), at, why))
    }

    /// Cancelling a retry writes nothing. It shows once the pause has passed and no request has followed.
    fn retry_cancelled(&mut self, retries: u32) -> Option<Verdict> {
        let Terminal { home, cwd, sighting, .. } = self.terminal;
        let number = |pointer, default| setting(home, cwd, pointer).and_then(|ms| ms.as_u64()).unwrap_or(default);
        let doubled = number("/retry/baseDelayMs", 2000).saturating_mul(2u64.saturating_pow(retries - 1));
        let due = self.last_sign + Duration::from_millis(doubled.min(number("/retry/maxAgentDelayMs", 60_000)));
        let is_known = sighting.as_ref().is_some_and(|seen| seen.state == State::Idle && seen.since >= due);
        (is_known || (self.look.now > due + RECONNECTING && !self.is_connected()))
            .then(|| Verdict::new(State::Idle, due, "the time for its retry has passed, and it has made no request"))
    }

    /// A pi that waits for the model has a connection open.
    fn left_by_another(&mut self) -> Option<Verdict> {
        if self.is_settling(self.last_sign, CALL_DELAY) || self.is_connected() {
            return None;
        }
        self.is_own_file = false;
        Some(match self.look.now - self.last_sign < CONNECTING {
            true => self.unknown("the open turn in its folder may be that of a pi which has exited"),
            false => {
                Verdict::new(State::Idle, Time(0), "it has no request out, so the open turn in its folder is another's")
            }
        })
    }

    fn unknown(&self, why: &'static str) -> Verdict {
        Verdict::new(State::Unknown, self.last_sign, why)
    }

    fn is_settling(&mut self, at: Time, length: Duration) -> bool {
        self.look.is_settling(at, length, self.follow_up)
    }

    fn is_connected(&self) -> bool {
        self.look.machine.is_connected(self.terminal.process.id.pid)
    }
}
