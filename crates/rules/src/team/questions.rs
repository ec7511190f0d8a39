//! Open questions: asking, granting without asking, answering and withdrawing.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Caller, LetterKind, Party, Phase, Team};
use crate::fleet::{Access, Ending};
use crate::question::{Answer, Ask, AskKind, Part, Question, Scope};
use crate::{ProcessId, Refusal, Settings, Time, refuse};

const GO_ON: &str = "Go on";

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Asked {
    pub id: u32,
    pub agent: Party,
    pub ask: Ask,
    pub at: Time,
    /// The runtime's request that waits for the answer. With none, the answer goes as a message.
    pub request: Option<String>,
    /// The helper was told that the answer will come as a message, so the question outlasts new turns.
    pub is_released: bool,
    /// The hook process that holds a peer's prompt open.
    pub hook: Option<ProcessId>,
    /// turnminder's own question, about a helper that has run too long with no word from the person.
    pub about_attendance: bool,
    pub answer: Option<Answer>,
    pub forwarded: Option<Time>,
}

impl Asked {
    pub fn view(&self) -> Question {
        Question {
            id: self.id.to_string(),
            agent: self.agent.clone().into(),
            since: self.at,
            answerable: true,
            connect_would_help: false,
            ask: self.ask.clone(),
        }
    }

    pub fn is_for_person_only(&self) -> bool {
        self.ask.kind == AskKind::Permission || self.about_attendance || self.hook.is_some()
    }

    /// What a grant is matched by: the exact command, or else the exact wording.
    fn subject(&self) -> String {
        let detail = self
            .ask
            .detail
            .as_deref()
            .filter(|_| self.ask.command.is_some() || !self.ask.first.text.starts_with("Edit "));
        format!("{}\n{}", self.ask.first.text, detail.unwrap_or_default())
    }
}

impl Team {
    pub fn open_questions(&self, party: &Party) -> impl Iterator<Item = &Asked> {
        self.questions.values().filter(move |asked| asked.agent == *party && asked.answer.is_none())
    }

    pub fn questions_of(&self, party: &Party) -> Vec<Question> {
        self.open_questions(party).map(Asked::view).collect()
    }

    pub fn add_question(&mut self, asked: Asked) -> u32 {
        self.desk.last_question += 1;
        let id = self.desk.last_question;
        self.questions.insert(id, Asked { id, ..asked });
        id
    }

    /// A helper asks. What the person has granted already is answered at once, and never shown.
    pub fn ask(&mut self, number: u32, request: Option<String>, ask: Ask, settings: &Settings, now: Time) {
        let Some(helper) = self.helpers.get_mut(&number).filter(|helper| helper.phase != Phase::Stopped) else {
            return;
        };
        let mut asked =
            Asked { agent: Party::Helper(number), ask: ask.for_helper(), at: now, request, ..Asked::default() };
        if asked.ask.kind == AskKind::Permission {
            let subject = asked.subject();
            let once = helper.single_grants.extract_if(.., |granted| *granted == subject).next().is_some();
            // A detail beside a command says that it would run somewhere else or with more rights.
            let plain = asked.ask.command.as_ref().filter(|_| asked.ask.detail.is_none());
            let always = plain.is_some_and(|command| settings.allows(&helper.project, command));
            if helper.access == Access::Full || once || always || helper.grants.contains(&subject) {
                asked.answer = Some(Answer::Allow(Scope::Once));
            }
        }
        self.add_question(asked);
    }

    /// The runtime no longer wants an answer. One that has been given already still reaches the helper.
    pub fn withdraw(&mut self, number: u32, request: &str, now: Time) {
        let Some(asked) = self.unforwarded(number, request).map(|asked| asked.clone()) else { return };
        self.questions.remove(&asked.id);
        if let Some(answer @ Answer::Chosen(_)) = &asked.answer {
            self.mail_answer(Party::Person, &asked, answer, now);
        }
    }

    /// The helper has moved on from a request, and takes its answer as a message.
    pub fn release(&mut self, number: u32, request: &str, now: Time) {
        match self.unforwarded(number, request) {
            Some(asked) if asked.answer.is_none() => (asked.request, asked.is_released) = (None, true),
            _ => self.withdraw(number, request, now),
        }
    }

    fn unforwarded(&mut self, number: u32, request: &str) -> Option<&mut Asked> {
        let mut own = self.questions.values_mut().filter(|asked| asked.agent == Party::Helper(number));
        own.find(|asked| asked.request.as_deref() == Some(request) && asked.forwarded.is_none())
    }

    fn mail_answer(&mut self, from: Party, asked: &Asked, answer: &Answer, now: Time) {
        // The work that waited for this answer is still to be reported.
        let helper = asked.agent.number().and_then(|number| self.helpers.get_mut(&number));
        helper.into_iter().for_each(|helper| helper.owes_reply = true);
        self.post(from, asked.agent.clone(), LetterKind::Answer, asked.ask.retell(answer), now);
    }

    /// The first answer wins. Returns the question as answered.
    pub fn answer(&mut self, caller: &Caller, id: u32, texts: &[String], now: Time) -> Result<Asked, Refusal> {
        let mut asked = match self.questions.get(&id) {
            Some(asked) if asked.answer.is_none() => asked.clone(),
            _ if (1..=self.desk.last_question).contains(&id) => {
                refuse!("question {id} has already been answered or withdrawn")
            }
            _ => refuse!("there is no question {id}; `turnminder question list` shows the open ones"),
        };
        if asked.is_for_person_only() {
            caller.must_be_person(if asked.ask.kind == AskKind::Permission {
                "answer a permission"
            } else {
                "answer that"
            })?;
        }
        let answer = asked.ask.read_answer(texts)?;
        asked.answer = Some(answer.clone());
        self.questions.insert(id, asked.clone());
        let Some(number) = asked.agent.number() else { return Ok(asked) };
        let helper = self.own_mut(caller, number, "answer")?;
        match answer {
            Answer::Allow(Scope::Helper) => helper.grants.push(asked.subject()),
            Answer::Allow(_) if asked.request.is_none() => helper.single_grants.push(asked.subject()),
            _ => {}
        }
        if caller.is_person() {
            self.attend(number);
        }
        match &answer {
            Answer::Chosen(chosen) if asked.about_attendance => match chosen.concat().concat().as_str() {
                GO_ON => {}
                "Stop" => drop(self.stop(caller, number, now)?),
                words => drop(self.say(caller, number, words, &[], now)?),
            },
            _ if asked.request.is_none() => {
                self.questions.remove(&id);
                self.mail_answer(caller.party.clone(), &asked, &answer, now);
            }
            _ => {}
        }
        Ok(asked)
    }

    /// At a turn's end its requests are gone. Only a death leaves their questions open, to be answered by mail.
    pub(super) fn close_questions(&mut self, number: u32, ending: Ending, now: Time) {
        let party = Party::Helper(number);
        let own: Vec<_> =
            self.questions.extract_if(.., |_, asked| asked.agent == party).map(|(_, asked)| asked).collect();
        for asked in own {
            match &asked.answer {
                None if ending == Ending::Died || (ending == Ending::Replied && asked.request.is_none()) => {
                    self.questions.insert(asked.id, Asked { request: None, ..asked });
                }
                Some(answer)
                    if asked.forwarded.is_none() && (ending == Ending::Died || matches!(answer, Answer::Chosen(_))) =>
                {
                    let granted = matches!(answer, Answer::Allow(_)).then(|| asked.subject());
                    self.helpers.entry(number).and_modify(|helper| helper.single_grants.extend(granted));
                    self.mail_answer(Party::Person, &asked, answer, now);
                }
                // It may have died before writing the answer down. A yes is not repeated: the command may have run.
                Some(answer) if ending == Ending::Died && !matches!(answer, Answer::Allow(_)) => {
                    let (text, echo) = (asked.ask.retell(answer), Some(answer.words()));
                    let id = self.post_to_inbox(Party::Person, party.clone(), LetterKind::Answer, text, now);
                    self.letters.entry(id).and_modify(|letter| (letter.handed, letter.echo) = (asked.forwarded, echo));
                }
                _ => {}
            }
        }
    }

    /// The person has had a word with this helper.
    pub(super) fn attend(&mut self, number: u32) {
        self.helpers.entry(number).and_modify(|helper| helper.unattended_turns = 0);
        self.questions.retain(|_, asked| !(asked.about_attendance && asked.agent == Party::Helper(number)));
    }

    pub fn is_held(&self, number: u32) -> bool {
        self.open_questions(&Party::Helper(number)).any(|asked| asked.about_attendance)
    }

    pub(super) fn hold(&mut self, number: u32, now: Time) {
        let Some(helper) = self.helpers.get(&number).filter(|_| !self.is_held(number)) else { return };
        let turns = helper.unattended_turns;
        let text = format!("It has had {turns} turns with no word from you, and more mail is waiting. Let it go on?");
        let ask = Ask::question(vec![Part::new(text, &[GO_ON, "Stop"])]);
        self.add_question(Asked {
            agent: Party::Helper(number),
            ask,
            at: now,
            about_attendance: true,
            ..Asked::default()
        });
    }
}
