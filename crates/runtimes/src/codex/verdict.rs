//! The state of one session, from the daemon's word where there is one, and else from its rollout.

use std::time::Duration;

use turnminder_rules::Time;
use turnminder_rules::digest::{Digest, Work};
use turnminder_rules::peer::{Reach, SeenCommand, Sighting, State};
use turnminder_rules::question::{Ask, AskKind, Part};

use super::program::Program;
use super::thread::Thread;
use super::{ABOUT, rollout};
use crate::conversation::Conversation;
use crate::json::ValueExt;
use crate::look::{FollowUp, Look, Verdict, is_launcher};
use crate::transcript::last_line_with;

/// A call that needs no approval has started its command, or ended, by then.
const ESCALATION_DELAY: Duration = Duration::from_millis(600);
const CALL_DELAY: Duration = Duration::from_millis(1500);
/// The rollout is written a moment after the daemon speaks.
const ROLLOUT_LAG: Duration = Duration::from_millis(250);
/// A subagent has begun its first turn by then, which may be after its parent's has ended.
const SPAWNING: Duration = Duration::from_secs(3);
/// Marks the key of a question that no request holds open.
pub const OPEN_QUESTION: &str = "message ";

struct Judge<'a, 'b> {
    thread: &'a Thread,
    /// The thread and its subagents.
    family: &'a [&'a Thread],
    /// `codex exec` has nobody to ask.
    can_ask: bool,
    look: &'a mut Look<'b>,
    follow_up: &'a mut FollowUp,
}

/// `program` is the thread's screen, or else its holder.
pub fn publish(thread: &mut Thread, subagents: &[&Thread], program: Option<&Program>, look: &mut Look) {
    let mut follow_up = std::mem::take(&mut thread.follow_up);
    let family: Vec<&Thread> = std::iter::once(&*thread).chain(subagents.iter().copied()).collect();
    let can_ask = !program.is_some_and(|program| program.has("exec"));
    let verdict = Judge { thread, family: &family, can_ask, look, follow_up: &mut follow_up }.verdict();
    let new = verdict.map(|verdict| sighting(thread, subagents, verdict, program, look));
    thread.follow_up = follow_up;
    if let Some(new) = new {
        look.publish(&mut thread.sighting, new);
    }
}

fn sighting(
    thread: &Thread,
    subagents: &[&Thread],
    verdict: Verdict,
    program: Option<&Program>,
    look: &Look,
) -> Sighting {
    let empty = Digest::default();
    let own = thread.conversation.as_ref().map(Conversation::sighting).unwrap_or_default();
    let folded =
        Sighting::from_digests(thread.digest().unwrap_or(&empty), subagents.iter().filter_map(|each| each.digest()));
    let process = thread.screen.as_ref().unwrap_or(&thread.holder);
    // A process outlives its terminal for a moment, so the shell that was first found stands.
    let known_shell = thread
        .sighting
        .as_ref()
        .filter(|known| known.process == Some(process.id))
        .and_then(|known| known.terminal_parent);
    let shell = || turnminder_os::ancestors(look.machine, process.parent).find(|above| !is_launcher(above));
    let known_name = thread.sighting.as_ref().filter(|_| !look.changes.sweep).and_then(|known| known.title.clone());
    Sighting {
        id: format!("codex:{}", thread.id),
        runtime: ABOUT.name,
        session: Some(thread.id.clone()),
        process: Some(process.id),
        terminal_parent: known_shell.or_else(|| Some(process.has_terminal.then(shell)??.id)),
        engine: Some(thread.holder.id),
        home: thread.home.clone(),
        cwd: thread.cwd().or_else(|| program?.folder(look.machine)).unwrap_or_default(),
        transcript: own.transcript,
        subagent_transcripts: subagents.iter().filter_map(|subagent| subagent.rollout().cloned()).collect(),
        unreadable: own.unreadable,
        started: Some(thread.loaded_at),
        title: if thread.described.is_some() {
            thread.told("name")
        } else {
            known_name.or_else(|| indexed_name(thread))
        },
        model: folded.model.clone().or(thread.told("model")),
        commands: std::iter::once(thread).chain(subagents.iter().copied()).flat_map(commands).collect(),
        state: verdict.state,
        since: verdict.since,
        why: verdict.why.into(),
        ..folded
    }
}

fn commands(member: &Thread) -> impl Iterator<Item = SeenCommand> {
    member.commands.iter().map(|command| {
        let holds = member.is_active() && member.digest().is_some_and(|digest| digest.is_held_by(command.since));
        SeenCommand { background: !holds, ..command.clone() }
    })
}

impl Judge<'_, '_> {
    /// `None` while the evidence is too fresh to tell.
    fn verdict(&mut self) -> Option<Verdict> {
        let (thread, family) = (self.thread, self.family);
        let signs = family.iter().filter_map(|member| member.digest()?.last_sign);
        let last_sign = signs.fold(thread.loaded_at, Time::max);
        if thread.holder.suspended {
            return Some(Verdict::suspended(last_sign));
        }
        if let Some(member) = family.iter().find(|member| !member.flags().is_empty()) {
            return Some(Verdict::new(flagged(member), last_sign, "Codex's daemon says that it waits for the person"));
        }
        if let Some(verdict) = family.iter().find_map(|member| self.unstarted_call(member)) {
            return Some(verdict);
        }
        if family.iter().any(|member| member.is_active()) {
            return Some(self.open_question().unwrap_or_else(|| self.working(last_sign)));
        }
        if self.is_spawning() {
            return Some(Verdict::new(State::Working, last_sign, "a subagent that it has started is about to run"));
        }
        // The plan that ends a turn may not be on disk yet.
        let is_behind = thread.described.is_some() && thread.has_open_turn();
        (!is_behind || !self.look.is_settling(last_sign, ROLLOUT_LAG, self.follow_up)).then(|| self.at_rest(last_sign))
    }

    fn is_spawning(&mut self) -> bool {
        let family = self.family;
        let has_run = |id: &String| family.iter().any(|member| member.id == *id && member.has_had_turn());
        let mut spawned = family.iter().flat_map(|member| member.spawned());
        spawned.any(|(at, id)| !has_run(id) && self.look.is_settling(*at, SPAWNING, self.follow_up))
    }

    /// An approval is never written down. Without the daemon, it shows as a call that neither runs nor returns.
    fn unstarted_call(&mut self, member: &Thread) -> Option<Verdict> {
        let digest = member.digest().filter(|_| self.can_ask && member.described.is_none() && member.is_active())?;
        let (at, call) = digest.open_calls.first()?;
        let mut is_overdue = |delay| !self.look.is_settling(*at, delay, self.follow_up);
        if call.work == Work::Foreign {
            let why = "a call to an MCP server is open, which may be at work or waiting for an approval";
            return is_overdue(CALL_DELAY).then(|| Verdict::new(State::Unknown, *at, why));
        }
        let ask = call.ask.as_ref()?;
        let has_run = member.ran_at + Duration::from_millis(40) >= *at;
        let is_likely = ask.reason.as_deref() == Some(rollout::ESCALATION) || ask.command.is_none();
        let delay = if is_likely { ESCALATION_DELAY } else { CALL_DELAY };
        (ask.kind == AskKind::Question || (!has_run && is_overdue(delay))).then(|| {
            let state = State::waiting(ask.clone(), &call.id, Reach::TerminalOnly);
            Verdict::new(state, *at, "its rollout ends with a call that has not started")
        })
    }

    fn open_question(&self) -> Option<Verdict> {
        let (at, id, ask) = self.offer(AskKind::Question).filter(|_| self.thread.is_active())?;
        let reach = if self.thread.described.is_some() { Reach::Direct } else { Reach::TerminalOnly };
        let state = State::waiting(ask.clone(), format!("{OPEN_QUESTION}{id}"), reach);
        Some(Verdict::new(state, *at, "it has asked a question, and works on meanwhile"))
    }

    fn working(&self, last_sign: Time) -> Verdict {
        let started = self.thread.digest().and_then(|digest| digest.turn.as_ref()?.started);
        let why = match self.thread.described {
            Some(_) => "Codex's daemon says that a turn is running",
            None => "its rollout has a turn that has not ended",
        };
        Verdict::new(State::Working, started.filter(|_| self.thread.has_open_turn()).unwrap_or(last_sign), why)
    }

    fn at_rest(&self, last_sign: Time) -> Verdict {
        let thread = self.thread;
        if let Some((at, id, ask)) = self.offer(AskKind::Plan) {
            let state = State::waiting(ask.clone(), id, Reach::TerminalOnly);
            return Verdict::new(state, *at, "its last turn ended with a plan, and no prompt has followed");
        }
        let ended = thread.digest().and_then(|digest| digest.turn.as_ref()?.ended.as_ref());
        let since = ended.map_or(thread.loaded_at, |(at, _)| thread.loaded_at.max(*at));
        let is_unreadable = thread.conversation.as_ref().is_some_and(|known| known.main.is_unreadable());
        match thread.described {
            Some(_) => Verdict::new(State::Idle, since, "Codex's daemon says that no turn is running"),
            None if is_unreadable => Verdict::new(State::Unknown, last_sign, "its rollout cannot be read"),
            None => Verdict::new(State::Idle, since, "its rollout has no turn that this process left open"),
        }
    }

    fn offer(&self, kind: AskKind) -> Option<&(Time, String, Ask)> {
        let offer = self.thread.digest()?.offer.as_ref();
        offer.filter(|(at, _, ask)| ask.kind == kind && self.thread.is_since_loading(*at))
    }
}

fn flagged(member: &Thread) -> State {
    let written = || member.digest()?.open_calls.iter().find_map(|(_, call)| call.ask.clone());
    if let Some((key, request, ask)) = member.requests.first() {
        // The daemon may not list a file change before it is approved, but the patch is in the call.
        let is_bare = request["method"] == super::requests::FILE_CHANGE && !ask.first.text.starts_with("Edit ");
        let patch = written().filter(|written| is_bare && written.first.text.starts_with("Edit "));
        return State::waiting(patch.unwrap_or(ask.clone()), key, Reach::Direct);
    }
    let ask = match member.flags().iter().any(|flag| flag == "waitingOnUserInput") {
        true => Ask::question(vec![Part::new("It asks something in its terminal.", &[])]),
        false => Ask::permission("It waits for an approval in its terminal.", None),
    };
    State::waiting(written().filter(|written| written.kind == ask.kind).unwrap_or(ask), "unread", Reach::TerminalOnly)
}

/// The newest name in `session_index.jsonl`, which only the daemon would otherwise tell.
fn indexed_name(thread: &Thread) -> Option<String> {
    let row: serde_json::Value =
        serde_json::from_str(&last_line_with(&thread.home.join("session_index.jsonl"), &thread.id)?).ok()?;
    row.some_text("thread_name")
}
