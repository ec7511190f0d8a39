//! The state of one session, from the daemon's word where there is one, and else from its rollout.

use std::path::PathBuf;
use std::time::Duration;

use turnminder_rules::Time;
use turnminder_rules::digest::Digest;
use turnminder_rules::peer::{Reach, SeenCommand, Sighting, State};
use turnminder_rules::question::{Ask, AskKind, Part};

use super::thread::{Program, Thread};
use super::{ABOUT, rollout};
use crate::json::ValueExt;
use crate::look::Look;
use crate::transcript::last_line_with;

/// A call that needs no approval has started its command, or ended, by then.
const ESCALATION_DELAY: Duration = Duration::from_millis(600);
const CALL_DELAY: Duration = Duration::from_millis(1500);
/// The rollout is written a moment after the daemon speaks.
const ROLLOUT_LAG: Duration = Duration::from_millis(250);
/// Marks the key of a question that no request holds open.
pub const OPEN_QUESTION: &str = "message ";

pub fn cwd(thread: &Thread) -> Option<PathBuf> {
    let described = thread.described.as_ref().and_then(|described| described.some_text("cwd")).map(PathBuf::from);
    described.or_else(|| thread.digest()?.folder.clone()).filter(|cwd| !cwd.as_os_str().is_empty())
}

pub fn publish(thread: &mut Thread, subagents: &[&Thread], program: Option<&Program>, look: &mut Look) {
    let mut follow_up = std::mem::take(&mut thread.follow_up);
    let verdict = state(thread, subagents, &mut |at, length| look.is_settling(at, length, &mut follow_up));
    thread.follow_up = follow_up;
    let Some((state, since, why)) = verdict else { return };
    let family = || std::iter::once(&*thread).chain(subagents.iter().copied());
    let empty = Digest::default();
    let seen = thread.conversation.as_ref().map(|conversation| conversation.sighting()).unwrap_or_default();
    let folded = Sighting::from_digests(
        thread.digest().unwrap_or(&empty),
        subagents.iter().filter_map(|subagent| subagent.digest()),
    );
    let command = |member: &Thread, command: &SeenCommand| {
        let holds = member.is_active() && member.digest().is_some_and(|digest| digest.is_held_by(command.since));
        SeenCommand { background: !holds, ..command.clone() }
    };
    let described = |key| thread.described.as_ref().and_then(|described| described.some_text(key));
    let process = thread.screen.as_ref().unwrap_or(&thread.holder);
    let known = thread.sighting.as_ref().filter(|_| !look.changes.sweep).and_then(|known| known.title.clone());
    let new = Sighting {
        id: format!("codex:{}", thread.id),
        runtime: ABOUT.name,
        session: Some(thread.id.clone()),
        process: Some(process.id),
        terminal_parent: turnminder_os::ancestors(look.machine, process.parent)
            .find(|above| !above.name.starts_with("node"))
            .map(|shell| shell.id),
        engine: Some(thread.holder.id),
        home: thread.home.clone(),
        cwd: cwd(thread).or_else(|| program?.folder(look)).unwrap_or_default(),
        transcript: seen.transcript,
        subagent_transcripts: subagents
            .iter()
            .filter_map(|subagent| Some(subagent.conversation.as_ref()?.main.path.clone()))
            .collect(),
        unreadable: seen.unreadable,
        started: Some(thread.loaded_at),
        title: if thread.described.is_some() { described("name") } else { known.or_else(|| indexed_name(thread)) },
        model: folded.model.clone().or(described("model")),
        commands: family().flat_map(|member| member.commands.iter().map(move |each| command(member, each))).collect(),
        state,
        since,
        why: why.into(),
        ..folded
    };
    look.publish(&mut thread.sighting, new);
}

/// `None` while the evidence is too fresh to tell.
fn state(
    thread: &Thread,
    subagents: &[&Thread],
    is_settling: &mut dyn FnMut(Time, Duration) -> bool,
) -> Option<(State, Time, &'static str)> {
    let family = || std::iter::once(thread).chain(subagents.iter().copied());
    let digest = thread.digest();
    let turn = digest.and_then(|digest| digest.turn.clone()).unwrap_or_default();
    let last_sign =
        family().filter_map(|member| member.digest()?.last_sign).max().unwrap_or_default().max(thread.loaded_at);
    let has_daemon = thread.described.is_some();
    if thread.holder.suspended {
        return Some((State::Idle, last_sign, "its process is suspended, as by Ctrl-Z"));
    }
    if let Some(member) = family().find(|member| !member.flags().is_empty()) {
        return Some((flagged(member), last_sign, "Codex's daemon says that it waits for the person"));
    }
    for member in family().filter(|member| member.described.is_none() && member.is_active()) {
        let Some((at, id, ask)) = unstarted_call(member) else { continue };
        let delay = if ask.reason.as_deref() == Some(rollout::ESCALATION) || ask.command.is_none() {
            ESCALATION_DELAY
        } else {
            CALL_DELAY
        };
        if ask.kind == AskKind::Question || !is_settling(at, delay) {
            return Some((
                State::waiting(ask.clone(), id, Reach::TerminalOnly),
                at,
                "its rollout ends with a call that has not started",
            ));
        }
    }
    let offer = digest.and_then(|digest| digest.offer.as_ref()).filter(|(at, ..)| thread.is_since_loading(*at));
    if let Some((at, id, ask)) = offer.filter(|(.., ask)| ask.kind == AskKind::Question && thread.is_active()) {
        let reach = if has_daemon { Reach::Direct } else { Reach::TerminalOnly };
        return Some((
            State::waiting(ask.clone(), format!("{OPEN_QUESTION}{id}"), reach),
            *at,
            "it has asked a question, and works on meanwhile",
        ));
    }
    if family().any(Thread::is_active) {
        let why = if has_daemon {
            "Codex's daemon says that a turn is running"
        } else {
            "its rollout has a turn that has not ended"
        };
        return Some((State::Working, turn.started.filter(|_| thread.has_open_turn()).unwrap_or(last_sign), why));
    }
    // The plan that ends a turn may not be on disk yet.
    if has_daemon && thread.has_open_turn() && is_settling(last_sign, ROLLOUT_LAG) {
        return None;
    }
    if let Some((at, id, ask)) = offer.filter(|(.., ask)| ask.kind == AskKind::Plan) {
        return Some((
            State::waiting(ask.clone(), id, Reach::TerminalOnly),
            *at,
            "its last turn ended with a plan, and no prompt has followed",
        ));
    }
    if !has_daemon && thread.conversation.as_ref().is_some_and(|conversation| conversation.main.is_unreadable()) {
        return Some((State::Unknown, last_sign, "its rollout cannot be read"));
    }
    let why = if has_daemon {
        "Codex's daemon says that no turn is running"
    } else {
        "its rollout has no turn that this process left open"
    };
    Some((State::Idle, turn.ended.map_or(thread.loaded_at, |(at, _)| at.max(thread.loaded_at)), why))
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

/// An approval is never written down. It shows as a call that neither runs nor returns.
fn unstarted_call(member: &Thread) -> Option<(Time, &str, &Ask)> {
    let digest = member.digest()?;
    let (at, call) = digest.open_calls.first()?;
    let has_run = member.ran_at + Duration::from_millis(40) >= *at;
    Some((*at, &call.id, call.ask.as_ref().filter(|ask| ask.kind == AskKind::Question || !has_run)?))
}

/// The newest name in `session_index.jsonl`, which only the daemon would otherwise tell.
fn indexed_name(thread: &Thread) -> Option<String> {
    let row: serde_json::Value =
        serde_json::from_str(&last_line_with(&thread.home.join("session_index.jsonl"), &thread.id)?).ok()?;
    row.some_text("thread_name")
}
