//! What a keeper is to do next, and what follows from the things that it sees.

use std::time::Duration;

use super::{Letter, LetterKind, Party, Phase, Team};
use crate::fleet::Ending;
use crate::question::{Answer, Ask};
use crate::{ProcessId, Settings, Time};

/// By then a runtime has written what it heard to its transcript.
pub const SETTLING: Duration = Duration::from_secs(2);
const FALSE_STARTS: u32 = 3;

/// What is to be written to the agent.
#[derive(Debug, Default, PartialEq)]
pub struct Orders {
    pub letters: Vec<Letter>,
    /// The runtime's request, what it asked, and the answer.
    pub answers: Vec<(String, Ask, Answer)>,
    pub commands_to_end: Vec<String>,
}

impl Team {
    /// Whether a helper that has no keeper needs one.
    pub fn needs_keeper(&self, number: u32) -> bool {
        let held = self.is_held(number);
        self.helpers.get(&number).is_some_and(|helper| helper.keeper.is_none()) && self.is_busy(number) && !held
    }

    /// Sets a helper to work if it has mail that wakes it and there is a place. Returns whether it is at work.
    pub fn wake(&mut self, number: u32, settings: &Settings, now: Time) -> bool {
        let party = Party::Helper(number);
        let Some(helper) = self.helpers.get(&number) else { return false };
        if helper.is_at_work() {
            return true;
        }
        if !self.inbox(&party).any(|letter| letter.wakes && letter.handed.is_none())
            || self.over_budget(number).is_some()
        {
            return false;
        }
        if settings.unattended_turns > 0 && helper.unattended_turns >= settings.unattended_turns {
            self.hold(number, now);
            return false;
        }
        let free = self.has_free_place(settings);
        if free {
            self.begin_turn(number, now);
        }
        free
    }

    /// The runtime has begun a turn, which may be one that nobody asked for.
    pub fn turn_started(&mut self, number: u32, now: Time) {
        let is_unprompted = self.inbox(&Party::Helper(number)).all(|letter| letter.handed.is_none());
        if let Some(helper) = self.helpers.get_mut(&number).filter(|helper| helper.phase == Phase::Idle) {
            // A background command has ended, and what it says of that replaces its report.
            helper.owes_reply |= is_unprompted;
            self.begin_turn(number, now);
        }
    }

    fn begin_turn(&mut self, number: u32, now: Time) {
        self.announce(number, now);
        // It goes on without the answers to questions that no request is waiting for.
        self.questions.retain(|_, asked| asked.agent != Party::Helper(number) || asked.is_released);
        if let Some(helper) = self.helpers.get_mut(&number) {
            helper.enter(Phase::Working, now);
            helper.unattended_turns += 1;
            (helper.overrun, helper.outcome, helper.kept) = (None, None, false);
        }
    }

    /// The agent is ready, in the conversation with this id.
    pub fn started(&mut self, number: u32, session: String, now: Time) {
        let Some(helper) = self.helpers.get_mut(&number) else { return };
        (helper.engine.session, helper.former_engine, helper.false_starts) = (Some(session), None, 0);
        if helper.phase == Phase::Starting {
            (helper.report, helper.live.last_words) = (None, None);
            self.begin_turn(number, now);
        }
    }

    /// The agent could not be started. A dispatch is undone, a retry goes back, and a revival keeps its mail.
    pub fn start_failed(&mut self, number: u32, cause: String, now: Time) {
        let Some(helper) = self.helpers.get_mut(&number) else { return };
        helper.start_failure = Some(cause.clone());
        match (helper.phase, helper.former_engine.take()) {
            (Phase::Starting, None) => {
                helper.enter(Phase::Failed, now);
                self.discard(number);
            }
            (_, Some(former)) => {
                helper.engine = *former;
                let resting = helper.ending() == Some(Ending::Replied);
                helper.enter(if resting { Phase::Asleep } else { Phase::Stopped }, now);
                self.give_back_todos(number, false);
                self.letters.retain(|_, letter| letter.to != Party::Helper(number) || letter.kind != LetterKind::Job);
                self.silence_inbox(number);
            }
            _ => {
                self.end_turn(number, Ending::Refused, Some(cause), now);
                self.silence_inbox(number);
            }
        }
    }

    fn silence_inbox(&mut self, number: u32) {
        self.letters
            .values_mut()
            .filter(|letter| letter.to == Party::Helper(number))
            .for_each(|letter| letter.wakes = false);
    }

    /// Hands over what a ready agent is to be given now.
    pub fn orders(&mut self, number: u32, now: Time) -> Orders {
        let party = Party::Helper(number);
        let mut orders = Orders::default();
        let settled = |at: Option<Time>| at.is_some_and(|at| now - at >= SETTLING || at > now);
        self.letters.retain(|_, letter| letter.to != party || !settled(letter.heard));
        self.questions.retain(|_, asked| asked.agent != party || !settled(asked.forwarded));
        let Some(helper) = self.helpers.get_mut(&number) else { return orders };
        orders.commands_to_end = std::mem::take(&mut helper.commands_to_end);
        let working = helper.phase == Phase::Working;
        for asked in self.questions.values_mut().filter(|asked| asked.agent == party && asked.forwarded.is_none()) {
            if let (Some(request), Some(answer)) = (&asked.request, &asked.answer) {
                orders.answers.push((request.clone(), asked.ask.clone(), answer.clone()));
                asked.forwarded = Some(now);
            }
        }
        // An agent inside `wait` gets its mail as that call's result.
        let waiting = self.desk.waiters.contains_key(&party);
        let is_due = |letter: &Letter| letter.wakes && letter.handed.is_none() && (!waiting || letter.is_persons_own());
        if working && self.inbox(&party).any(is_due) {
            for letter in self.letters.values_mut().filter(|letter| letter.to == party && letter.handed.is_none()) {
                (letter.handed, letter.attempts) = (Some(now), letter.attempts + 1);
                orders.letters.push(letter.clone());
            }
            orders.letters.sort_by_key(|letter| letter.kind != LetterKind::Job);
        }
        orders
    }

    /// Settles the letters that an earlier agent was given: those in its history are done, the rest go again.
    pub fn recover_letters(&mut self, number: u32, mut in_history: impl FnMut(&Letter) -> bool, now: Time) {
        let party = Party::Helper(number);
        let handed: Vec<Letter> = self.inbox(&party).filter(|letter| letter.handed.is_some()).cloned().collect();
        for letter in handed {
            if in_history(&letter) {
                self.hear(letter.id, now);
                self.letters.remove(&letter.id);
            } else {
                self.letters
                    .insert(letter.id, Letter { handed: None, accepted: false, heard: None, echo: None, ..letter });
            }
        }
    }

    /// Has the keeper end the process of a helper that is idle.
    pub fn put_to_sleep(&mut self, number: u32, now: Time) {
        let due = self.is_busy(number);
        self.helpers
            .get_mut(&number)
            .filter(|helper| helper.phase == Phase::Idle && !due)
            .into_iter()
            .for_each(|helper| helper.enter(Phase::Asleep, now));
    }

    /// The agent's process has ended, by the keeper's wish or not.
    pub fn agent_gone(&mut self, number: u32, cause: &str, now: Time) {
        self.end_turn(number, Ending::Died, Some(cause.to_owned()), now);
        let Some(helper) = self.helpers.get_mut(&number) else { return };
        (helper.live.pid, helper.live.commands, helper.live.edited) = Default::default();
        helper.commands_to_end.clear();
        if helper.phase == Phase::Idle {
            helper.enter(Phase::Asleep, now);
        }
        self.desk.waiters.remove(&Party::Helper(number));
    }

    /// `keeper` has died. Its start is tried again, while a turn that it had begun has died with it.
    pub fn keeper_gone(&mut self, number: u32, keeper: ProcessId, now: Time) {
        let Some(helper) = self.helpers.get_mut(&number).filter(|helper| helper.keeper == Some(keeper)) else { return };
        helper.keeper = None;
        helper.false_starts += 1;
        match helper.phase {
            _ if helper.false_starts > FALSE_STARTS => self.start_failed(number, "its keeper keeps dying".into(), now),
            Phase::Starting => return,
            _ => {}
        }
        self.agent_gone(number, "its keeper died", now);
    }
}
