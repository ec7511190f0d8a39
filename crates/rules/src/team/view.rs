//! Helpers as rows of the fleet, and the notices about them.

use std::time::Duration;

use super::{Helper, Party, Phase, Team};
use crate::action::{Action, Target};
use crate::digest::LAST_WORDS_LIMIT;
use crate::fleet::{Activity, Agent, AgentKind, Ending, HelperView, Status, helper_id};
use crate::notice::{self, Button, Notice, NoticeKind, Pane};
use crate::time::{Alarm, show_duration};
use crate::{Clock, Settings, Time, text};

/// How long the offer to allow an ended command longer stands.
const TIMEOUT_NEWS: Duration = Duration::from_mins(10);

impl Team {
    pub fn activity(&self, helper: &Helper) -> Option<Activity> {
        let asks = self.open_questions(&Party::Helper(helper.number)).next().is_some();
        match helper.phase {
            Phase::Working | Phase::Idle if asks => Some(Activity::Waiting),
            Phase::Starting | Phase::Working => Some(Activity::Working),
            Phase::Idle => Some(Activity::Idle),
            _ => None,
        }
    }

    pub fn agent(&self, helper: &Helper) -> Agent {
        let (party, live, activity) = (Party::Helper(helper.number), &helper.live, self.activity(helper));
        let asked = self.open_questions(&party).next().filter(|_| activity.is_some());
        let queued = self.inbox(&party).filter(|letter| letter.is_prompt() && letter.handed.is_none()).count();
        let report = helper.report.as_ref().filter(|_| helper.ending() == Some(Ending::Replied));
        let failure = helper
            .outcome
            .as_ref()
            .filter(|_| helper.phase == Phase::Stopped)
            .and_then(|outcome| outcome.cause.clone());
        Agent {
            id: helper_id(helper.number),
            kind: AgentKind::Helper,
            name: helper.name.clone(),
            runtime: Some(helper.engine.runtime.clone()),
            session: helper.engine.session.clone(),
            cwd: helper.cwd.display().to_string(),
            project: helper.project.display().to_string(),
            pid: live.pid,
            status: match helper.phase {
                _ if activity.is_some() => Status::Live,
                Phase::Asleep => Status::Asleep,
                _ => Status::Stopped,
            },
            activity,
            waiting_for: asked.map(|asked| asked.ask.kind),
            since: Some(asked.map_or(helper.since, |asked| asked.at)),
            started: Some(helper.created),
            last_words: report.map(|report| text::ending(report, LAST_WORDS_LIMIT)).or(live.last_words.clone()),
            doing: if helper.phase == Phase::Starting { Some("Starting".into()) } else { live.doing.clone() },
            trouble: failure.or(live.unreachable.as_ref().map(|(_, words)| words.clone())),
            branch: helper.worktree.as_ref().map(|worktree| worktree.branch.clone()),
            model: helper.engine.model.clone().or(live.model.clone()),
            context_tokens: live.context_tokens,
            context_window: live.context_window,
            commands: live.commands.clone(),
            helper: Some(HelperView {
                number: helper.number,
                job: helper.job.clone(),
                kind: helper.kind.clone(),
                dispatcher: helper.dispatcher().into(),
                access: helper.access,
                ending: helper.ending(),
                report: helper.report.clone(),
                not_looked_at: Some(helper.not_looked_at.clone()).filter(|paths| !paths.is_empty()),
                worktree: helper.worktree.as_ref().map(|_| helper.cwd.display().to_string()),
                changes: helper.snapshot.as_ref().map(|snapshot| snapshot.changes).filter(|changes| changes.files > 0),
                tokens: helper.spent_tokens,
                max_tokens: helper.budget.and_then(|budget| budget.tokens),
                max_seconds: helper.budget.and_then(|budget| budget.time).map(|time| time.as_secs()),
                queued: Some(queued).filter(|&queued| queued > 0 && helper.phase != Phase::Starting),
                finished: (helper.phase == Phase::Finished).then_some(helper.since),
                saved: helper.saved.clone(),
            }),
            ..Agent::default()
        }
    }

    /// Why a helper has its state.
    pub fn why(&self, helper: &Helper) -> String {
        let party = Party::Helper(helper.number);
        let reason = match helper.phase {
            _ if self.open_questions(&party).next().is_some() => "it has a question open",
            Phase::Starting => "its keeper is starting it",
            Phase::Working if self.desk.waiters.contains_key(&party) => "it is waiting for its own helpers",
            Phase::Working => "its runtime has told its keeper of a turn, and not of that turn's end",
            _ if self.is_busy(helper.number) => "it has mail, and is queued for a place among the working helpers",
            Phase::Idle => "its runtime has told its keeper that the turn ended",
            Phase::Asleep => "it has no process; a message revives it",
            Phase::Stopped => "its last turn was cut short, and it has no process",
            Phase::Finished | Phase::Failed => "it has been finished",
        };
        reason.to_owned()
    }

    /// The notices about one helper, but for its questions and its overdue commands, which every agent can have.
    pub fn notices(
        &self,
        helper: &Helper,
        agent: &Agent,
        settings: &Settings,
        clock: &Clock,
        alarm: &mut Alarm,
    ) -> Vec<Notice> {
        let target = || Target::from(agent);
        let say = || Button::open("Say", Pane::Say);
        let stop = || Button::act("Stop", Action::Stop { agent: target() });
        let finish = || Button::act("Finish", Action::Finish { agent: target(), drop: None });
        let resume = || Button::act("Resume", Action::Resume { agent: target() });
        let retry = || Button::open("Retry elsewhere", Pane::Retry);
        let new = |kind, since, headline: &str, words: &str| Notice::new(kind, agent, since, headline, words);
        let mut notices = Vec::new();

        let asks = self.open_questions(&Party::Helper(helper.number)).next().is_some();
        let at_rest = !self.is_busy(helper.number) && !asks;
        if let Some(outcome) = helper.outcome.as_ref().filter(|outcome| at_rest && outcome.announced) {
            let cause = outcome.cause.as_deref().unwrap_or_default();
            let stopped = |headline| new(NoticeKind::Stopped, outcome.at, headline, cause).with([resume(), finish()]);
            // A tree that runs out of budget is one piece of news, told of the helper whose budget it was.
            let own_budget = helper.exhausted().is_some();
            notices.extend(match outcome.ending {
                Ending::Replied if outcome.for_person => {
                    let report = helper.report.as_deref().unwrap_or_default();
                    Some(
                        new(NoticeKind::Reported, outcome.at, "has reported", report)
                            .with([Button::open("Review", Pane::Review), say()]),
                    )
                }
                _ if helper.phase != Phase::Stopped => None,
                Ending::Died => Some(stopped("died in mid-turn")),
                Ending::TimedOut => Some(stopped("was stopped after three overruns")),
                Ending::BudgetExhausted if own_budget => Some(stopped("is out of budget")),
                Ending::Refused => {
                    Some(new(NoticeKind::Refused, outcome.at, "was refused", cause).with([resume(), retry()]))
                }
                _ => None,
            });
        }
        let leads_work = || self.children(&Party::Helper(helper.number)).any(|child| self.is_busy(child.number));
        if helper.is_resting()
            && at_rest
            && !helper.kept
            && !leads_work()
            && alarm.passed(clock, helper.since, settings.idle_after)
        {
            let keep = Button::act("Keep", Action::Keep { agent: target() });
            let words = agent.last_words.as_deref().unwrap_or(&helper.job);
            notices.push(new(NoticeKind::Idle, helper.since + settings.idle_after, "is idle", words).with([
                say(),
                keep,
                finish(),
            ]));
            notices.last_mut().into_iter().for_each(|idle| idle.episode = helper.since.0.to_string());
        }
        if let Some(since) = helper.live.quiet_since {
            let words = format!("No sign of life for {}.", show_duration(settings.quiet_after));
            notices.push(new(NoticeKind::Quiet, since, "has gone quiet", &words).with([say(), stop()]));
        }
        if let Some((since, words)) = &helper.live.unreachable {
            notices.push(new(NoticeKind::Refused, *since, "cannot reach its provider", words).with([stop()]));
        }
        let overrun = helper.overrun.as_ref().filter(|_| helper.ending() != Some(Ending::Stopped));
        if let Some((at, _, reason)) = overrun.filter(|(at, ..)| !alarm.passed(clock, *at, TIMEOUT_NEWS)) {
            let longer = notice::allow_longer(target(), overrun_id(*at));
            notices.push(new(NoticeKind::Timeout, *at, "had a command ended", reason).with([longer, stop()]));
        }
        notices
    }
}

/// Names the command that the watchdog ended at this time, so that a button pressed late cannot mean a later one.
pub fn overrun_id(at: Time) -> String {
    format!("ended-{}", at.0)
}
