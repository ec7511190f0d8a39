//! What the agent has done, as changes to the team.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use turnminder_rules::fleet::Ending;
use turnminder_rules::team::{Snapshot, Team};
use turnminder_rules::watchdog::Strike;
use turnminder_rules::{Settings, Time, paths};
use turnminder_runtimes::conversation::Conversation;
use turnminder_runtimes::drive::Event;

use super::{Session, TRANSCRIPT_LAG};
use crate::worktree;

const TOUCHED_KEPT: usize = 500;

pub enum News {
    Event(Event),
    Replied(Box<Report>),
    Struck(Strike),
}

pub struct Report {
    text: String,
    touched: Vec<PathBuf>,
    not_looked_at: Vec<String>,
    snapshot: Option<Snapshot>,
}

impl Session<'_> {
    pub(super) fn tell(&self, team: &mut Team, news: &News, settings: &Settings, now: Time) {
        let number = self.keeper.number;
        let letter = |key: &String| self.letters.get(key).copied().unwrap_or_default();
        match news {
            News::Event(Event::Accepted(key)) => {
                team.letters.entry(letter(key)).and_modify(|letter| letter.accepted = true);
            }
            News::Event(Event::Heard(key)) => team.hear(letter(key), now),
            News::Event(Event::TurnStarted) => team.turn_started(number, now),
            News::Event(Event::Rejected { cause, .. } | Event::TurnEnded(Err(cause)) | Event::Failed(cause)) => {
                team.end_turn(number, Ending::Refused, Some(cause.clone()), now);
            }
            News::Event(Event::Asked { request, ask }) => team.ask(number, request.clone(), ask.clone(), settings, now),
            News::Event(Event::Withdrawn(request)) => team.withdraw(number, request, now),
            News::Event(Event::Released(request)) => team.release(number, request, now),
            News::Event(Event::Tokens(tokens)) => team.spend(number, *tokens, Duration::ZERO, now),
            News::Event(_) => {}
            News::Struck(strike) => {
                team.helpers
                    .entry(number)
                    .and_modify(|helper| helper.overrun = Some((now, strike.command.clone(), strike.reason.clone())));
                if strike.strikes_left == 0 {
                    team.end_turn(number, Ending::TimedOut, Some(strike.reason.clone()), now);
                }
            }
            News::Replied(report) => {
                team.helpers.entry(number).and_modify(|helper| {
                    (helper.report, helper.snapshot) = (Some(report.text.clone()), report.snapshot.clone());
                    (helper.touched, helper.not_looked_at) = (report.touched.clone(), report.not_looked_at.clone());
                });
                team.end_turn(number, Ending::Replied, None, now);
                team.announce(number, now);
            }
        }
    }

    pub(super) fn report(&mut self, text: String) -> Report {
        let deadline = Instant::now() + 2 * TRANSCRIPT_LAG;
        loop {
            self.read_transcript();
            let end = self.conversation.as_ref().and_then(|known| known.main.digest.turn.as_ref()?.ended.as_ref());
            if end.is_some_and(|(at, _)| *at >= self.helper.since) || Instant::now() >= deadline {
                break;
            }
            std::thread::sleep(Duration::from_millis(15));
        }
        let (snapshot, changed) = worktree::look(&self.helper).unzip();
        let recent = self.conversation.as_ref().map(Conversation::recent).unwrap_or_default();
        let inside = |path: &PathBuf| path.strip_prefix(&self.helper.cwd).unwrap_or(path).to_owned();
        let mut touched = self.helper.touched.clone();
        for path in recent
            .read
            .iter()
            .chain(&recent.edited)
            .map(inside)
            .chain(changed.into_iter().flatten().take(TOUCHED_KEPT).map(PathBuf::from))
        {
            touched.retain(|known| *known != path);
            touched.push(path);
        }
        let exists = |mention: &str| self.helper.cwd.join(mention).exists();
        let mut not_looked_at = paths::not_looked_at(&text, &[&touched[..], &recent.surfaced].concat(), exists);
        // Only now is it worth reading the whole conversation.
        if let Some(whole) =
            self.conversation.as_ref().filter(|_| !not_looked_at.is_empty()).map(Conversation::everything)
        {
            not_looked_at = paths::not_looked_at(
                &text,
                &[touched.clone(), whole.read, whole.surfaced, whole.edited].concat(),
                exists,
            );
        }
        touched.drain(..touched.len().saturating_sub(TOUCHED_KEPT));
        Report { text, touched, not_looked_at, snapshot }
    }
}
