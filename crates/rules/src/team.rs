//! The open state of all helpers, with their mail, questions and to-dos, and the rules that change it.
//!
//! The store loads a [`Team`], applies one of these methods and saves the difference, all in one transaction. A
//! method that refuses may leave the value half changed: the store then saves nothing.

mod admission;
mod endings;
mod helper;
mod keeping;
mod mail;
mod questions;
mod reminders;
mod todos;
mod view;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub use helper::{Budget, Engine, Helper, Launch, Live, Outcome, Phase, Repository, Snapshot, Worktree};
pub use keeping::{Orders, SETTLING};
pub use mail::{Letter, LetterKind};
pub use questions::Asked;
use serde::{Deserialize, Serialize};
pub use todos::Todo;
pub use view::overrun_id;

use crate::fleet::{Access, helper_id, helper_number};
use crate::time::Nap;
use crate::{Agent, Clock, ProcessId, Refusal, Time, refuse};

/// How long a peer that has ended stays in `status --all`.
pub const ENDED_SHOWN_FOR: Duration = Duration::from_hours(48);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Team {
    pub helpers: BTreeMap<u32, Helper>,
    pub letters: BTreeMap<u32, Letter>,
    pub questions: BTreeMap<u32, Asked>,
    pub todos: BTreeMap<u32, Todo>,
    pub desk: Desk,
}

/// The counters, and the person's own marks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Desk {
    pub last_helper: u32,
    pub last_letter: u32,
    pub last_question: u32,
    pub last_todo: u32,
    /// When the person last opened each agent.
    pub seen: BTreeMap<String, Time>,
    pub muted: BTreeSet<String>,
    pub paused_until: Option<Time>,
    /// Peers that died in mid-turn.
    pub fallen: Vec<Agent>,
    pub naps: Vec<Nap>,
    /// The agents that are inside `wait`, and the process that waits for each.
    pub waiters: BTreeMap<Party, ProcessId>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Party {
    #[default]
    Person,
    Peer(String),
    Helper(u32),
}

/// Who is acting.
#[derive(Clone, Debug, PartialEq)]
pub struct Caller {
    pub party: Party,
    /// A peer's process, which outlasts a clear.
    pub process: Option<ProcessId>,
    /// The most that it can hand on.
    pub access: Access,
}

impl Caller {
    pub const PERSON: Caller = Caller { party: Party::Person, process: None, access: Access::Full };

    pub fn is_person(&self) -> bool {
        self.party == Party::Person
    }

    pub fn must_be_person(&self, deed: &str) -> Result<(), Refusal> {
        if !self.is_person() {
            refuse!("only the person can {deed}; ask them to do it in turnminder's window");
        }
        Ok(())
    }
}

impl Team {
    pub fn helper(&self, number: u32) -> Result<&Helper, Refusal> {
        self.helpers.get(&number).ok_or_else(|| missing(number, self.desk.last_helper))
    }

    pub fn helper_mut(&mut self, number: u32) -> Result<&mut Helper, Refusal> {
        self.helpers.get_mut(&number).ok_or_else(|| missing(number, self.desk.last_helper))
    }

    /// The number that `wanted` stands for, if it is a number or an unfinished helper's name or session.
    pub fn number_of(&self, wanted: &str) -> Option<u32> {
        let named = |helper: &&Helper| helper.name == wanted || helper.engine.session.as_deref() == Some(wanted);
        helper_number(wanted).or_else(|| self.helpers.values().find(named).map(|helper| helper.number))
    }

    /// The dispatchers above a helper, the nearest first.
    pub fn ancestors(&self, number: u32) -> Vec<Party> {
        let dispatcher = |number: &u32| self.helpers.get(number).map(Helper::dispatcher);
        let above = |party: &Party| party.number().as_ref().and_then(dispatcher);
        std::iter::successors(dispatcher(&number), above).collect()
    }

    /// A helper and every helper above it, the nearest first.
    fn lineage(&self, number: u32) -> impl Iterator<Item = u32> + use<> {
        std::iter::once(number).chain(self.ancestors(number).into_iter().filter_map(|party| party.number()))
    }

    /// A helper and every helper below it.
    pub fn tree(&self, number: u32) -> Vec<u32> {
        let inside = |&each: &u32| self.lineage(each).any(|above| above == number);
        self.helpers.keys().copied().filter(inside).collect()
    }

    pub fn children(&self, party: &Party) -> impl Iterator<Item = &Helper> {
        self.helpers.values().filter(move |helper| helper.dispatcher() == *party)
    }

    pub fn commands(&self, caller: &Caller, number: u32) -> bool {
        caller.is_person() || self.ancestors(number).contains(&caller.party)
    }

    /// The helper, if it is in the caller's own tree.
    pub fn own(&self, caller: &Caller, number: u32, deed: &str) -> Result<&Helper, Refusal> {
        let helper = self.helper(number)?;
        if !self.commands(caller, number) {
            refuse!("you cannot {deed} {}: it is not one of your own helpers, nor below one", helper.label());
        }
        Ok(helper)
    }

    pub fn own_mut(&mut self, caller: &Caller, number: u32, deed: &str) -> Result<&mut Helper, Refusal> {
        self.own(caller, number, deed)?;
        self.helper_mut(number)
    }

    pub fn clock(&self, now: Time) -> Clock {
        Clock { now, naps: self.desk.naps.clone() }
    }

    /// A peer keeps its helpers across a clear, which keeps the process, and a resume, which keeps the session.
    /// `is_alone` says that the process has no other live session.
    pub fn rebind(&mut self, peer: &str, process: Option<ProcessId>, is_alone: bool) {
        let party = Party::Peer(peer.to_owned());
        let same = |helper: &&Helper| {
            helper.dispatched_by == party || (is_alone && process.is_some() && helper.dispatcher_process == process)
        };
        let former: BTreeSet<Party> =
            self.helpers.values().filter(same).map(|helper| helper.dispatched_by.clone()).collect();
        let rename = |each: &mut Party| {
            if former.contains(each) {
                *each = party.clone();
            }
        };
        for helper in self.helpers.values_mut() {
            if former.contains(&helper.dispatched_by) {
                (helper.dispatcher_process, helper.orphaned) = (process, false);
            }
            rename(&mut helper.dispatched_by);
            helper.last_prompter.iter_mut().chain(&mut helper.prompters).for_each(rename);
        }
        self.letters.values_mut().for_each(|letter| rename(&mut letter.to));
    }

    /// Drops the marks that have run out.
    pub fn tidy_desk(&mut self, now: Time) {
        let is_recent = |at: Time| now - at < ENDED_SHOWN_FOR;
        self.desk.paused_until.take_if(|until| *until <= now);
        self.desk.seen.retain(|id, at| helper_number(id).is_some() || is_recent(*at));
        self.desk.fallen.retain(|agent| agent.since.is_some_and(is_recent));
        self.desk.naps.retain(|nap| is_recent(nap.to));
        let leads = |peer: &Party| self.helpers.values().any(|helper| helper.dispatched_by == *peer);
        self.letters.retain(|_, letter| letter.to.number().is_some() || leads(&letter.to));
    }

    /// The peer has exited, so its helpers pass to the person, with the replies that it never got.
    pub fn orphan(&mut self, peer: &Party) {
        for (_, letter) in self.letters.extract_if(.., |_, letter| letter.to == *peer) {
            let sender = letter.from.number().and_then(|number| self.helpers.get_mut(&number));
            if let Some(outcome) = sender.and_then(|helper| helper.outcome.as_mut()) {
                outcome.for_person |= letter.kind == LetterKind::Result;
            }
        }
        self.helpers
            .values_mut()
            .filter(|helper| helper.dispatched_by == *peer)
            .for_each(|helper| helper.orphaned = true);
    }
}

fn missing(number: u32, last: u32) -> Refusal {
    match number {
        1.. if number <= last => Refusal(format!("helper {number} is finished or forgotten; dispatch a new one")),
        _ => Refusal(format!("there is no helper {number}; `turnminder status` lists them")),
    }
}

impl Party {
    pub fn number(&self) -> Option<u32> {
        match self {
            Party::Helper(number) => Some(*number),
            _ => None,
        }
    }
}

impl From<String> for Party {
    fn from(id: String) -> Party {
        match helper_number(&id) {
            Some(number) => Party::Helper(number),
            None if id == "user" => Party::Person,
            None => Party::Peer(id),
        }
    }
}

impl From<Party> for String {
    fn from(party: Party) -> String {
        match party {
            Party::Person => "user".into(),
            Party::Peer(id) => id,
            Party::Helper(number) => helper_id(number),
        }
    }
}
