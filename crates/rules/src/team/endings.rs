//! How turns end, and who hears of it: replies, obituaries, stops, budgets and finishing.

use std::time::Duration;

use super::{Budget, Caller, Helper, LetterKind, Outcome, Party, Phase, Team};
use crate::fleet::{Ending, word};
use crate::{Refusal, Time, refuse, text};

/// A letter that was in flight at this many deaths may be what kills the agent, so it wakes it no more.
const ATTEMPTS: u32 = 2;

impl Team {
    /// Ends the turn of a helper at work. [`Team::announce`] follows, once its worktree has been looked at.
    pub fn end_turn(&mut self, number: u32, ending: Ending, cause: Option<String>, now: Time) {
        if self.helpers.get(&number).is_some_and(Helper::is_at_work) {
            self.end(number, ending, cause, None, now);
        }
    }

    /// Stops a helper and every helper below it. Returns their numbers.
    pub fn stop(&mut self, caller: &Caller, number: u32, now: Time) -> Result<Vec<u32>, Refusal> {
        self.own(caller, number, "stop")?;
        let tree = self.tree(number);
        for &each in &tree {
            let helper = self.helper_mut(each)?;
            let stopped = helper.phase == Phase::Stopped;
            match helper.outcome.as_mut().filter(|outcome| stopped && outcome.ending == Ending::Stopped) {
                Some(outcome) if caller.is_person() => outcome.by = Some(Party::Person),
                Some(_) => {}
                None => self.end(each, Ending::Stopped, None, Some(caller.party.clone()), now),
            }
        }
        Ok(tree)
    }

    /// Counts use against a helper and those above it, and halts a tree whose budget it exhausts.
    pub fn spend(&mut self, number: u32, tokens: u64, time: Duration, now: Time) {
        for each in self.ancestors(number).iter().filter_map(Party::number).chain([number]) {
            let Some(helper) = self.helpers.get_mut(&each) else { continue };
            helper.spent_tokens = helper.spent_tokens.saturating_add(tokens);
            helper.spent_time += time;
            let Some(cause) = helper.exhausted() else { continue };
            for member in self.tree(each) {
                let halted = self.helpers.get(&member).is_none_or(|helper| helper.phase == Phase::Stopped);
                if !halted && (member == each || self.is_busy(member)) {
                    self.end(member, Ending::BudgetExhausted, Some(cause.clone()), None, now);
                }
            }
        }
    }

    /// The working time left before the tightest budget over this helper runs out, if it worked alone.
    pub fn time_left(&self, number: u32) -> Option<Duration> {
        let left = |helper: &Helper| Some(helper.budget?.time?.saturating_sub(helper.spent_time));
        self.lineage(number).filter_map(|each| left(self.helpers.get(&each)?)).min()
    }

    /// Tells a stopped helper to carry on. A spent budget is replaced by `raised`, or else granted once more.
    pub fn resume(
        &mut self,
        caller: &Caller,
        number: u32,
        raised: Option<Budget>,
        now: Time,
    ) -> Result<Option<u32>, Refusal> {
        let helper = self.own_mut(caller, number, "resume")?;
        let old = helper.budget.unwrap_or_default();
        let again = || Budget {
            tokens: old.tokens.map(|limit| limit.saturating_add(helper.spent_tokens)),
            time: old.time.map(|limit| limit + helper.spent_time),
        };
        if let Some(new) = raised.or_else(|| helper.exhausted().map(|_| again())) {
            helper.budget = Some(Budget { tokens: new.tokens.or(old.tokens), time: new.time.or(old.time) });
        }
        let out_of_budget = helper.phase == Phase::Stopped && helper.ending() == Some(Ending::BudgetExhausted);
        if raised.is_some() && !out_of_budget {
            return Ok(None);
        }
        if helper.is_at_work() {
            refuse!("{} is working already", helper.label());
        }
        // Carrying on is no new request, so the reply stays owed to whoever made the last one.
        let id = self.say(caller, number, "Your turn was cut short. Carry on with your work.", &[], now)?;
        self.letters.entry(id).and_modify(|letter| letter.kind = LetterKind::Answer);
        self.helper_mut(number)?.owes_reply = true;
        self.retake_todos(number);
        Ok(Some(id))
    }

    fn end(&mut self, number: u32, ending: Ending, cause: Option<String>, by: Option<Party>, now: Time) {
        // An ending that nobody has heard of yet is not written over.
        self.announce(number, now);
        let Some(helper) = self.helpers.get_mut(&number) else { return };
        let cause = cause.map(|cause| text::cut(cause.trim(), 600));
        helper.outcome = Some(Outcome { ending, at: now, cause, by, for_person: false, announced: false });
        helper.enter(if ending == Ending::Replied { Phase::Idle } else { Phase::Stopped }, now);
        helper.kept = false;
        self.close_questions(number, ending, now);
        let party = Party::Helper(number);
        if ending == Ending::Replied {
            self.letters.retain(|_, letter| letter.to != party || letter.heard.is_none());
            return;
        }
        self.give_back_todos(number, false);
        for letter in self.letters.values_mut().filter(|letter| letter.to == party) {
            letter.wakes &= ending == Ending::Died && letter.attempts < ATTEMPTS;
        }
    }

    /// Posts the reply or obituary of the last ending, once.
    pub fn announce(&mut self, number: u32, now: Time) {
        let Some(helper) = self.helpers.get_mut(&number) else { return };
        let Some(outcome) = helper.outcome.as_mut().filter(|outcome| !outcome.announced) else { return };
        outcome.announced = true;
        let (ending, own, dispatcher) = (outcome.ending, Party::Helper(number), helper.dispatcher());
        let mut recipients = vec![dispatcher.clone()];
        if ending == Ending::Replied {
            recipients = std::mem::take(&mut helper.prompters);
            if recipients.is_empty() && std::mem::take(&mut helper.owes_reply) {
                recipients.push(helper.last_prompter.clone().unwrap_or(dispatcher.clone()));
            }
            helper.owes_reply = false;
        }
        let text = result_text(helper);
        let absent = |party: &Party| match party {
            Party::Person => false,
            Party::Peer(_) => !self.helpers.values().any(|helper| helper.dispatcher() == *party),
            Party::Helper(number) => !self.helpers.contains_key(number),
        };
        let mut recipients: Vec<_> =
            recipients.into_iter().map(|party| if absent(&party) { dispatcher.clone() } else { party }).collect();
        recipients.sort();
        recipients.dedup();
        if let Some(outcome) = self.helpers.get_mut(&number).and_then(|helper| helper.outcome.as_mut()) {
            outcome.for_person = recipients.contains(&Party::Person);
        }
        for recipient in recipients.into_iter().filter(|party| *party != Party::Person) {
            if matches!(ending, Ending::Stopped | Ending::BudgetExhausted) {
                self.post_to_inbox(own.clone(), recipient, LetterKind::Result, text.clone(), now);
            } else {
                self.post(own.clone(), recipient, LetterKind::Result, text.clone(), now);
            }
        }
    }

    /// Refuses a take or finish of a helper that is at work or about to be.
    pub fn check_at_rest(&self, caller: &Caller, number: u32, deed: &str) -> Result<Helper, Refusal> {
        let helper = self.own(caller, number, deed)?.clone();
        if self.is_busy(number) {
            refuse!("{} is working; wait for its report or stop it, then {deed} it", helper.label());
        }
        Ok(helper)
    }

    pub fn check_finish(&self, caller: &Caller, number: u32) -> Result<Helper, Refusal> {
        let helper = self.check_at_rest(caller, number, "finish")?;
        let below: Vec<_> = self.children(&Party::Helper(number)).map(Helper::label).collect();
        if !below.is_empty() {
            refuse!("{} has helpers of its own; finish those first: {}", helper.label(), text::list(&below, 10));
        }
        Ok(helper)
    }

    pub fn finish(&mut self, caller: &Caller, number: u32, saved: Option<String>, now: Time) -> Result<(), Refusal> {
        self.check_finish(caller, number)?;
        self.announce(number, now);
        self.discard(number);
        let helper = self.helper_mut(number)?;
        (helper.saved, helper.snapshot) = (saved, None);
        helper.enter(Phase::Finished, now);
        Ok(())
    }

    /// Drops everything that waits for a helper which will not run again.
    pub(super) fn discard(&mut self, number: u32) {
        let party = Party::Helper(number);
        self.give_back_todos(number, true);
        self.letters.retain(|_, letter| {
            letter.to != party && !(letter.from == party && matches!(letter.kind, LetterKind::Notice(_)))
        });
        self.questions.retain(|_, asked| asked.agent != party);
        let id = String::from(party);
        self.desk.seen.remove(&id);
        self.desk.muted.remove(&id);
    }
}

fn result_text(helper: &Helper) -> String {
    let Some(outcome) = &helper.outcome else { return String::new() };
    let (label, number) = (helper.label(), helper.number);
    let mut lines = vec![match (outcome.ending, &outcome.cause) {
        (Ending::Replied, _) => format!("Helper {label} replied:"),
        (ending, Some(cause)) => format!("Helper {label} ended as {}: {cause}", word(ending)),
        (ending, None) => format!("Helper {label} ended as {}.", word(ending)),
    }];
    let words = if outcome.ending == Ending::Replied { &helper.report } else { &helper.live.last_words };
    lines.extend(words.clone());
    if outcome.ending == Ending::Replied && !helper.not_looked_at.is_empty() {
        lines.push(format!("Named but not looked at: {}", text::list(&helper.not_looked_at, 10)));
    }
    if let Some(snapshot) = &helper.snapshot {
        lines.push(format!("Its worktree is commit {} ({} not yet taken).", snapshot.commit, snapshot.changes));
    }
    lines.push(match outcome.ending {
        Ending::Replied if helper.worktree.is_some() => format!("Next: `take`, `say` or `finish` helper {number}."),
        Ending::Replied => format!("Next: `say` or `finish` helper {number}."),
        Ending::Stopped if outcome.by == Some(Party::Person) => {
            format!("The person stopped it. Next: `finish` helper {number}.")
        }
        Ending::Refused => format!("Next: `retry` helper {number} on another runtime or model, or `resume` it."),
        Ending::BudgetExhausted => format!("Next: `extend` helper {number} with a larger budget, or `finish` it."),
        _ => format!("Next: `resume` or `finish` helper {number}."),
    });
    lines.join("\n")
}
