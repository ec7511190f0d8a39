//! The state of one session: its file has the word, and its transcript and commands have the details.

use std::path::Path;
use std::time::Duration;

use turnminder_rules::Time;
use turnminder_rules::digest::{Call, Digest};
use turnminder_rules::peer::{Reach, SeenCommand, Sighting, State};
use turnminder_rules::question::{Ask, Part};

use super::Session;
use crate::claude::{ABOUT, tools};
use crate::conversation::Conversation;
use crate::files;
use crate::look::Look;

/// The transcript trails the session file by a tenth of a second.
const TRANSCRIPT_LAG: Duration = Duration::from_millis(300);
/// The session file is rewritten in place, so it is briefly empty or torn.
const REWRITE: Duration = Duration::from_millis(200);
/// A passing word in the session file has been replaced by then.
const HANDOVER: Duration = Duration::from_millis(700);

impl Session {
    pub(super) fn publish(&mut self, file: &Path, look: &mut Look) {
        if self.is_settling(file, look) {
            return;
        }
        let (state, why) = self.state();
        let mut seen = self.conversation.as_ref().map(Conversation::sighting).unwrap_or_default();
        seen.unreadable.extend(self.is_torn.then(|| format!("{}: not valid JSON", file.display())));
        let (pid, session) = (self.process.id.pid, self.record.session.clone());

        let command = |command: &SeenCommand| {
            let holds = state.in_turn() && (self.is_typed(command, seen.sign_of_life) || self.is_awaited(command));
            SeenCommand { background: !holds, ..command.clone() }
        };
        let cwd = self.record.cwd.clone().or_else(|| look.machine.folder(pid));
        let new = Sighting {
            id: format!("claude:{}", session.clone().unwrap_or_else(|| format!("pid-{pid}"))),
            runtime: ABOUT.name,
            session,
            process: Some(self.process.id),
            engine: Some(self.process.id),
            home: self.home.clone(),
            cwd: cwd.unwrap_or_default(),
            since: self.since(&state).max(self.process.started),
            started: Some(self.process.started),
            given_name: self.record.given_name.clone(),
            title: self.record.title.clone().or(seen.title.clone()),
            commands: self.commands.iter().map(command).collect(),
            state,
            why,
            ..seen
        };
        look.publish(&mut self.sighting, new);
    }

    fn is_settling(&mut self, file: &Path, look: &mut Look) -> bool {
        if self.record.session.is_none() {
            return look.is_settling(files::modified(file).unwrap_or_default(), REWRITE, &mut self.follow_up);
        }
        let is_fresh = look.now - self.changed_at() < HANDOVER;
        let length = if self.asks_for_call() && self.asking_call().is_none() {
            // Until the call is in the transcript, a plan cannot be told from a permission.
            TRANSCRIPT_LAG
        } else if is_fresh && (self.is_about_to_wake() || self.is_switching() || self.is_about_to_resume(look)) {
            HANDOVER
        } else {
            return false;
        };
        look.is_settling(self.changed_at(), length, &mut self.follow_up)
    }

    /// The session file says idle for a moment between a subagent's end and the turn that its report starts.
    fn is_about_to_wake(&self) -> bool {
        let Some((ended, _)) = self.digest().and_then(|main| main.turn.as_ref()?.ended.as_ref()) else { return false };
        let mut subagents = self.conversation.iter().flat_map(|conversation| conversation.digests().skip(1));
        matches!(self.record.status.as_str(), "idle" | "shell") && subagents.any(|each| each.last_sign > Some(*ended))
    }

    /// `/resume` counts as busy while it loads another session.
    fn is_switching(&self) -> bool {
        self.record.status == "busy"
            && self.sighting.as_ref().is_some_and(|old| old.session != self.record.session)
            && !self.digest().is_some_and(Digest::in_turn)
    }

    /// A process that continues a session has a new session's id until it has loaded the old one.
    fn is_about_to_resume(&self, look: &Look) -> bool {
        let resumes = |word: &String| matches!(word.as_str(), "--continue" | "-c" | "--resume" | "-r");
        self.sighting.is_none()
            && self.conversation.as_ref().is_none_or(|conversation| !conversation.main.exists())
            && look.machine.arguments(self.process.id.pid).iter().any(resumes)
    }

    fn state(&self) -> (State, String) {
        let (status, waiting_for) = (self.record.status.as_str(), self.record.waiting_for.as_str());
        let word = |state, words: &str| (state, format!("Claude Code's session file says {words}"));
        match (status, waiting_for) {
            _ if self.record.session.is_none() => (State::Unknown, "its session file cannot be read".into()),
            _ if self.process.suspended => (State::Idle, "its process is suspended, as by Ctrl-Z".into()),
            ("busy", _) => word(State::Working, "busy"),
            ("idle", _) => word(State::Idle, "idle"),
            ("shell", _) => word(State::Idle, "idle, with a command in the background"),
            ("waiting", "dialog open") => word(State::Idle, "that the person has a menu open"),
            ("waiting", _) => word(self.wait(waiting_for), &format!("waiting: {waiting_for}")),
            ("", _) => {
                let turn = self.digest().and_then(|digest| digest.turn.as_ref());
                let open = turn.is_some_and(|turn| turn.ended.is_none() && turn.started >= Some(self.process.started));
                let (state, marker) =
                    if open { (State::Working, "an open turn") } else { (State::Idle, "no open turn") };
                (state, format!("its session file has no status, and its transcript has {marker}"))
            }
            _ => word(State::Unknown, &format!("\"{status}\", which this version of turnminder does not know")),
        }
    }

    /// Opening a menu changes the session file's word, but the agent has been idle since its turn ended.
    fn since(&self, state: &State) -> Time {
        let is_menu_open = self.record.status == "waiting" && *state == State::Idle;
        let ended = self.digest().and_then(|digest| digest.turn.as_ref()?.ended.as_ref());
        ended.filter(|_| is_menu_open).map_or(self.changed_at(), |(at, _)| *at)
    }

    fn wait(&self, waiting_for: &str) -> State {
        let call = self.asking_call().filter(|_| self.asks_for_call());
        let ask = call.and_then(|call| call.ask.clone()).unwrap_or_else(|| match waiting_for {
            "input needed" => Ask::question(vec![Part::new("It asks something in its terminal.", &[])]),
            _ => Ask::permission(format!("It waits in its terminal: {waiting_for}"), None),
        });
        // A subagent's prompt is held back while a hook runs, so the hook leaves those alone.
        let is_main =
            |call: &Call| self.digest().is_some_and(|main| main.open_calls.iter().any(|(_, open)| open.id == call.id));
        // A call whose dialog opens before its response has ended is not written until that dialog closes.
        let is_unwritten = || self.asks_for_call() && self.digest().is_some_and(Digest::is_awaiting_model);
        let reach = if call.map_or_else(is_unwritten, is_main) { Reach::Hook } else { Reach::TerminalOnly };
        State::waiting(ask, format!("{} {}", self.record.status_changed.0, call.map_or("", |call| &call.id)), reach)
    }

    fn asks_for_call(&self) -> bool {
        matches!(self.record.waiting_for.as_str(), "permission prompt" | "input needed")
    }

    /// The oldest open call that fits the dialog and is not running.
    fn asking_call(&self) -> Option<&Call> {
        let wants_question = self.record.waiting_for == "input needed";
        let runs = |at: Time, call: &Call| {
            self.commands.iter().any(|command| command.text == call.target && command.since + TRANSCRIPT_LAG >= at)
        };
        let fits = |(at, call): &&(Time, Call)| {
            call.ask.is_some() && (call.name == tools::QUESTION_TOOL) == wants_question && !runs(*at, call)
        };
        self.open_calls().find(fits).map(|(_, call)| call)
    }

    /// A `!` line has no call in the transcript until it ends.
    fn is_typed(&self, command: &SeenCommand, last_written: Time) -> bool {
        self.record.status == "busy"
            && !self.digest().is_some_and(Digest::in_turn)
            && command.since + TRANSCRIPT_LAG >= self.changed_at()
            && command.since >= last_written
    }

    /// The call of a command in the background has returned.
    fn is_awaited(&self, command: &SeenCommand) -> bool {
        let digests = || self.conversation.iter().flat_map(Conversation::digests);
        let is_open = self.open_calls().any(|(_, call)| call.target == command.text);
        let has_returned = !is_open && digests().any(|digest| digest.has_called(&command.text));
        // A command can start before its call is on disk.
        let is_early = || digests().all(|digest| digest.last_sign <= Some(command.since));
        !has_returned && (digests().any(|digest| digest.is_held_by(command.since)) || is_early())
    }

    fn digest(&self) -> Option<&Digest> {
        self.conversation.as_ref().map(|conversation| &conversation.main.digest)
    }

    fn changed_at(&self) -> Time {
        self.record.status_changed.max(self.record.started)
    }
}
