//! Messages between the person, peers and helpers, and whom they wake.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Caller, Party, Phase, Team};
use crate::action::Waited;
use crate::fleet::Ending;
use crate::{Refusal, Time, refuse, text};

/// A letter stays in the store until its recipient's history holds it.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Letter {
    pub id: u32,
    pub from: Party,
    pub to: Party,
    pub kind: LetterKind,
    pub text: String,
    pub at: Time,
    /// One that does not wake waits in the inbox for one that does, or for `wait`.
    pub wakes: bool,
    /// When it was written to the runtime.
    pub handed: Option<Time>,
    /// The runtime has said that it has it.
    pub accepted: bool,
    /// When it became part of the conversation.
    pub heard: Option<Time>,
    pub attempts: u32,
    /// For an answer that went to its request just before a death: the words in the call's result, if it got there.
    pub echo: Option<Vec<String>>,
}

impl Letter {
    /// A model does not obey a tool's output, so these words come as a message even to a helper inside `wait`.
    pub(super) fn is_persons_own(&self) -> bool {
        self.wakes && self.from == Party::Person && self.to.number().is_some()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LetterKind {
    Job,
    Say,
    /// The answer to a question whose request is no longer open.
    Answer,
    /// A helper's reply or obituary.
    Result,
    /// A notice to a dispatcher, with its key.
    Notice(String),
}

impl Letter {
    pub fn is_prompt(&self) -> bool {
        matches!(self.kind, LetterKind::Job | LetterKind::Say) && self.from != self.to
    }
}

impl Team {
    /// Accepts a message for a helper, and revives the helper if the caller may. Returns the letter's id.
    pub fn say(&mut self, caller: &Caller, number: u32, words: &str, todos: &[u32], now: Time) -> Result<u32, Refusal> {
        text::check_message("message", words)?;
        let label = self.helper(number)?.label();
        if !self.may_write(caller, number) {
            refuse!(
                "you cannot write to {label}: it is not your helper, your dispatcher, or a helper of your dispatcher"
            );
        }
        if !todos.is_empty() && !self.commands(caller, number) {
            refuse!("you can hand to-dos only to your own helpers");
        }
        self.check_revival(number, caller)?;
        let handed = self.hand_todos(number, todos)?;
        let helper = self.helper_mut(number)?;
        (helper.start_failure, helper.false_starts) = (None, 0);
        if helper.phase == Phase::Stopped {
            helper.enter(Phase::Asleep, now);
        }
        if caller.is_person() {
            self.attend(number);
        }
        let text = format!("{}{handed}{words}", self.signature(&caller.party, number));
        Ok(self.post(caller.party.clone(), Party::Helper(number), LetterKind::Say, text, now))
    }

    /// A helper's message to the peer that dispatched it.
    pub fn say_upwards(&mut self, caller: &Caller, peer: &str, words: &str, now: Time) -> Result<u32, Refusal> {
        text::check_message("message", words)?;
        let peer = Party::Peer(peer.to_owned());
        match caller.party.number().and_then(|number| self.helpers.get(&number)) {
            Some(helper) if helper.dispatcher() == peer => {
                let text = format!("Message from helper {}:\n{words}", helper.label());
                Ok(self.post(caller.party.clone(), peer, LetterKind::Say, text, now))
            }
            _ => refuse!("only the person, or a helper that it dispatched, can write to that session"),
        }
    }

    pub(super) fn may_write(&self, caller: &Caller, number: u32) -> bool {
        let dispatcher = |number: u32| self.helpers.get(&number).map(super::Helper::dispatcher);
        let related =
            |own: u32| dispatcher(own) == dispatcher(number) || dispatcher(own) == Some(Party::Helper(number));
        self.commands(caller, number) || caller.party.number().is_some_and(related)
    }

    pub(super) fn check_revival(&self, number: u32, caller: &Caller) -> Result<(), Refusal> {
        let helper = self.helper(number)?;
        if let Some((lead, cause)) = self.over_budget(number) {
            refuse!("{cause}; raise it with `turnminder helper extend {lead} --max-tokens N` or `--max-time D`");
        }
        let stopper =
            helper.outcome.as_ref().filter(|_| helper.phase == Phase::Stopped).and_then(|outcome| outcome.by.as_ref());
        match stopper {
            Some(Party::Person) if !caller.is_person() => {
                refuse!("the person stopped {}; only they can revive it", helper.label())
            }
            Some(_) if !self.commands(caller, number) => {
                refuse!("{} was stopped; only its dispatcher can revive it", helper.label())
            }
            _ => Ok(()),
        }
    }

    /// The helper at or above this one whose budget is used up.
    pub(super) fn over_budget(&self, number: u32) -> Option<(u32, String)> {
        self.lineage(number).find_map(|number| Some((number, self.helpers.get(&number)?.exhausted()?)))
    }

    fn signature(&self, from: &Party, to: u32) -> String {
        match from {
            Party::Person => String::new(),
            Party::Helper(number) if *number == to => "Your note to yourself:\n".into(),
            Party::Helper(number) => {
                format!(
                    "Message from helper {}:\n",
                    self.helpers.get(number).map(super::Helper::label).unwrap_or_default()
                )
            }
            Party::Peer(_) => "Message from the agent that dispatched you:\n".into(),
        }
    }

    /// Posts a letter that wakes its recipient, unless that one was stopped or is out of budget.
    pub(super) fn post(&mut self, from: Party, to: Party, kind: LetterKind, text: String, at: Time) -> u32 {
        let halted = |helper: &super::Helper| {
            helper.phase == Phase::Stopped && matches!(helper.ending(), Some(Ending::Stopped | Ending::BudgetExhausted))
        };
        let wakes = !to.number().and_then(|number| self.helpers.get(&number)).is_some_and(halted);
        self.desk.last_letter += 1;
        let id = self.desk.last_letter;
        let letter = Letter {
            id,
            from,
            to,
            kind,
            text,
            at,
            wakes,
            handed: None,
            accepted: false,
            heard: None,
            attempts: 0,
            echo: None,
        };
        self.letters.insert(id, letter);
        id
    }

    pub(super) fn post_to_inbox(&mut self, from: Party, to: Party, kind: LetterKind, text: String, at: Time) -> u32 {
        let id = self.post(from, to, kind, text, at);
        self.letters.entry(id).and_modify(|letter| letter.wakes = false);
        id
    }

    pub fn inbox(&self, party: &Party) -> impl Iterator<Item = &Letter> {
        self.letters.values().filter(move |letter| letter.to == *party)
    }

    /// Whether a helper is at work, or has mail that is about to set it to work.
    pub fn is_busy(&self, number: u32) -> bool {
        let party = Party::Helper(number);
        let due = self.inbox(&party).any(|letter| letter.wakes && letter.heard.is_none());
        due || self.helpers.get(&number).is_some_and(super::Helper::is_at_work)
    }

    /// A letter has become part of its helper's conversation, which decides whom the next reply is owed to.
    pub fn hear(&mut self, id: u32, now: Time) {
        let Some(letter) = self.letters.get_mut(&id).filter(|letter| letter.heard.is_none()) else { return };
        (letter.heard, letter.accepted) = (Some(now), true);
        let sender = letter.from.number().and_then(|number| self.helpers.get(&number));
        let from_child =
            letter.kind == LetterKind::Result && sender.is_some_and(|child| child.dispatcher() == letter.to);
        let Some(helper) = letter.to.number().and_then(|number| self.helpers.get_mut(&number)) else { return };
        helper.owes_reply |= from_child || letter.is_prompt();
        if letter.is_prompt() {
            helper.last_prompter = Some(letter.from.clone());
            helper.prompters.retain(|earlier| *earlier != letter.from);
            helper.prompters.push(letter.from.clone());
        }
    }

    /// What `wait` returns, or `None` while there is nothing to return.
    pub fn collect(&mut self, caller: &Caller, numbers: &[u32], now: Time) -> Result<Option<Waited>, Refusal> {
        for &number in numbers {
            let label = self.helper(number)?.label();
            let above = caller.party.number().is_some_and(|own| self.lineage(own).any(|each| each == number));
            if above {
                refuse!("you cannot wait for {label}, which is yourself or above you: neither could go on");
            }
            if !self.may_write(caller, number) {
                refuse!("you cannot wait for {label}: it is not your helper, nor a helper of your dispatcher");
            }
        }
        let inbox = self.inbox(&caller.party).filter(|letter| letter.kind != LetterKind::Job);
        let (own_words, others): (Vec<_>, Vec<_>) = inbox.partition(|letter| letter.is_persons_own());
        let mut waited = Waited::default();
        // Only once the runtime has them do they follow this call's result.
        if own_words.iter().any(|letter| letter.accepted && letter.heard.is_none()) {
            waited.mail.push("A message from the person follows.".to_owned());
        }
        for id in others.iter().filter(|letter| letter.handed.is_none()).map(|letter| letter.id).collect::<Vec<_>>() {
            self.hear(id, now);
            waited.mail.extend(self.letters.remove(&id).map(|letter| letter.text));
        }
        for &number in numbers {
            let helper = self.helper(number)?;
            let questions = self.questions_of(&Party::Helper(number));
            let unannounced = helper.outcome.as_ref().is_some_and(|outcome| !outcome.announced);
            if !questions.is_empty() || !(self.is_busy(number) || unannounced) {
                waited.agents.push(self.agent(helper));
                waited.questions.extend(questions);
            }
        }
        Ok(Some(waited).filter(|waited| numbers.is_empty() || !waited.mail.is_empty() || !waited.agents.is_empty()))
    }
}
