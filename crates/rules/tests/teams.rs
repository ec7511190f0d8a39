//! Random teams and message orders, played through the same calls that keepers and actions make.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use turnminder_rules::fleet::{Access, Ending};
use turnminder_rules::team::{Caller, Engine, Helper, LetterKind, Party, Phase, Team};
use turnminder_rules::{Settings, Time};

/// Helpers are picked by their place among those that exist; as an actor, zero is the person.
#[derive(Clone, Debug)]
enum Move {
    Dispatch { by: usize, todo: u32 },
    Say { by: usize, to: usize, todo: u32 },
    Stop { by: usize, whom: usize },
    Finish(usize),
    Keep(usize),
    Reply(usize),
    Die(usize),
    Wait(usize),
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let (any, todo) = (0..8_usize, 0..8_u32);
    let one = prop_oneof![
        3 => (any.clone(), todo.clone()).prop_map(|(by, todo)| Move::Dispatch { by, todo }),
        4 => (any.clone(), any.clone(), todo).prop_map(|(by, to, todo)| Move::Say { by, to, todo }),
        1 => (any.clone(), any.clone()).prop_map(|(by, whom)| Move::Stop { by, whom }),
        1 => any.clone().prop_map(Move::Finish),
        6 => any.clone().prop_map(Move::Keep),
        4 => any.clone().prop_map(Move::Reply),
        1 => any.clone().prop_map(Move::Die),
        1 => any.prop_map(Move::Wait),
    ];
    prop::collection::vec(one, 0..80)
}

#[derive(Default)]
struct Play {
    team: Team,
    settings: Settings,
    now: Time,
    /// How often each text has reached each helper.
    heard: BTreeMap<(u32, String), u32>,
    /// The replies and obituaries that must reach a helper, by a mark in their text.
    owed: BTreeSet<(u32, String)>,
    /// Who has prompted each helper since its last reply, by this test's own account.
    prompters: BTreeMap<u32, BTreeSet<Party>>,
    stopped_by_person: BTreeSet<u32>,
    holders: BTreeMap<u32, u32>,
}

impl Play {
    fn new(working: u32) -> Play {
        let mut play = Play {
            settings: Settings { working, max_depth: 3, unattended_turns: 6, ..Settings::default() },
            ..Play::default()
        };
        for _ in 0..3 {
            play.team.add_todo(Default::default(), "work").expect("a to-do");
        }
        play
    }

    fn pick(&self, index: usize) -> u32 {
        self.team.helpers.keys().copied().cycle().nth(index).unwrap_or(0)
    }

    fn is_running(&self, number: u32) -> bool {
        self.team.helpers.get(&number).is_some_and(|helper| helper.phase == Phase::Working)
    }

    /// Only a helper that is in a turn can act.
    fn actor(&self, index: usize) -> Caller {
        match self.pick(index) {
            number if index > 0 && self.is_running(number) => {
                Caller { party: Party::Helper(number), process: None, access: Access::Edit }
            }
            _ => Caller::PERSON,
        }
    }

    /// As the store does, keeps nothing of a change that refuses.
    fn attempt<T, E>(&mut self, change: impl FnOnce(&mut Team, Time) -> Result<T, E>) -> Option<T> {
        let mut team = self.team.clone();
        let value = change(&mut team, self.now).ok()?;
        team.helpers.retain(|_, helper| helper.is_open());
        self.team = team;
        Some(value)
    }

    fn make(&mut self, step: &Move) {
        self.now.0 += 1;
        let todos = |todo: u32| (1..=3).filter(|&id| id == todo).collect::<Vec<_>>();
        match *step {
            Move::Dispatch { by, todo } => {
                let (caller, settings, name) = (self.actor(by), self.settings.clone(), format!("h{}", self.now.0));
                let engine = Engine { model: Some("any".into()), ..Engine::default() };
                let helper = Helper { job: name.clone(), name, engine, todos: todos(todo), ..Helper::default() };
                self.attempt(|team, now| team.admit(helper, &caller, &settings, now));
            }
            Move::Say { by, to, todo } => {
                let (caller, to) = (self.actor(by), self.pick(to));
                let said =
                    self.attempt(|team, now| team.say(&caller, to, &format!("say {}", now.0), &todos(todo), now));
                if said.is_some() && caller.is_person() {
                    self.stopped_by_person.remove(&to);
                }
            }
            Move::Stop { by, whom } => {
                let (caller, whom) = (self.actor(by), self.pick(whom));
                for number in self.attempt(|team, now| team.stop(&caller, whom, now)).unwrap_or_default() {
                    self.stopped_by_person.extend(caller.is_person().then_some(number));
                    self.team.announce(number, self.now);
                }
            }
            Move::Finish(whom) => {
                let whom = self.pick(whom);
                self.attempt(|team, now| team.finish(&Caller::PERSON, whom, None, now));
            }
            Move::Keep(whom) => self.keep(self.pick(whom)),
            Move::Reply(whom) => self.reply(self.pick(whom)),
            Move::Die(whom) if self.is_running(self.pick(whom)) => {
                let (number, mark) = (self.pick(whom), format!("<death {}>", self.now.0));
                self.owed.extend(self.team.helpers[&number].dispatcher().number().map(|lead| (lead, mark.clone())));
                self.team.agent_gone(number, &mark, self.now);
                self.team.announce(number, self.now);
                self.team.recover_letters(number, |letter| letter.heard.is_some(), self.now);
            }
            Move::Wait(who) if self.is_running(self.pick(who)) => {
                let number = self.pick(who);
                let party = Party::Helper(number);
                let unread =
                    self.team.inbox(&party).filter(|letter| letter.handed.is_none() && letter.kind == LetterKind::Say);
                let senders: Vec<Party> = unread
                    .filter(|letter| letter.is_prompt() && letter.from != Party::Person)
                    .map(|letter| letter.from.clone())
                    .collect();
                self.prompters.entry(number).or_default().extend(senders);
                let caller = Caller { party: Party::Helper(number), ..Caller::PERSON };
                for text in self.attempt(|team, now| team.collect(&caller, &[], now)).flatten().unwrap_or_default().mail
                {
                    *self.heard.entry((number, text)).or_default() += 1;
                }
            }
            Move::Die(_) | Move::Wait(_) => {}
        }
    }

    /// One step of a keeper.
    fn keep(&mut self, number: u32) {
        if self.team.wake(number, &self.settings, self.now) {
            self.team.started(number, "session".into(), self.now);
            for letter in self.team.orders(number, self.now).letters {
                self.team.hear(letter.id, self.now);
                self.prompters.entry(number).or_default().extend(letter.is_prompt().then_some(letter.from));
                *self.heard.entry((number, letter.text)).or_default() += 1;
            }
        }
    }

    fn reply(&mut self, number: u32) {
        self.now.0 += 1;
        if !self.is_running(number) {
            return;
        }
        let mark = format!("<reply {}>", self.now.0);
        self.owed.extend(
            self.prompters
                .remove(&number)
                .iter()
                .flatten()
                .filter_map(Party::number)
                .map(|prompter| (prompter, mark.clone())),
        );
        self.team.helpers.entry(number).and_modify(|helper| helper.report = Some(mark));
        self.team.end_turn(number, Ending::Replied, None, self.now);
        self.team.announce(number, self.now);
    }

    /// Lets every helper run and reply until none does. A `chatty` one also writes to all that it may, every turn.
    fn run_out(&mut self, chatty: bool) {
        for _ in 0..400 {
            let mut has_run = false;
            for index in 0..self.team.helpers.len() {
                let number = self.pick(index);
                self.keep(number);
                has_run |= self.is_running(number);
                let caller = Caller { party: Party::Helper(number), process: None, access: Access::Edit };
                for other in
                    self.team.helpers.keys().copied().filter(|_| chatty && self.is_running(number)).collect::<Vec<_>>()
                {
                    self.now.0 += 1;
                    self.attempt(|team, now| team.say(&caller, other, &format!("say {}", now.0), &[], now));
                }
                self.reply(number);
                self.check();
            }
            if !has_run {
                return;
            }
        }
        panic!("the exchange does not end");
    }

    fn check(&mut self) {
        assert!(self.team.holding_places().len() <= self.settings.working as usize, "the limit was passed");
        for helper in self.stopped_by_person.iter().filter_map(|number| self.team.helpers.get(number)) {
            assert_eq!(helper.phase, Phase::Stopped, "what the person stopped has come back");
        }
        for todo in self.team.todos.values() {
            let holder = todo
                .holder
                .inspect(|holder| assert!(self.team.helpers.contains_key(holder), "a finished helper holds a to-do"));
            let before = self.holders.remove(&todo.id);
            if let Some((old, new)) = before.zip(holder).filter(|(old, new)| old != new) {
                assert_eq!(
                    self.team.helpers[&new].dispatcher(),
                    Party::Helper(old),
                    "a to-do was taken from its holder"
                );
            }
            self.holders.extend(holder.map(|holder| (todo.id, holder)));
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_exchange_ends_and_each_result_arrives_once(moves in moves(), working in 1..5_u32, chatty: bool) {
        let mut play = Play::new(working);
        for step in &moves {
            play.make(step);
            play.check();
        }
        play.run_out(chatty);
        for &number in play.team.helpers.keys() {
            prop_assert!(!play.team.is_busy(number) || play.team.is_held(number), "helper {} is stuck", number);
        }
        for (recipient, mark) in play.owed.iter().filter(|(recipient, _)| play.team.helpers.contains_key(recipient)) {
            let heard: u32 = play.heard.iter().filter(|((to, text), _)| to == recipient && text.contains(mark)).map(|(_, count)| count).sum();
            let party = Party::Helper(*recipient);
            let waiting = play.team.inbox(&party).filter(|letter| letter.heard.is_none() && letter.text.contains(mark)).count();
            prop_assert_eq!(heard as usize + waiting, 1, "{} to helper {}", mark, recipient);
        }
        prop_assert!(play.heard.iter().all(|((_, text), &count)| count == 1 || text.contains("ended as stopped") || text.ends_with("follows.")));
    }
}

#[test]
fn a_word_from_the_person_does_not_take_a_leads_report_away() {
    let mut play = Play::new(6);
    let (dispatch, say) = (|by| Move::Dispatch { by, todo: 0 }, Move::Say { by: 0, to: 1, todo: 0 });
    for step in [dispatch(0), Move::Keep(0), dispatch(1), Move::Keep(1), say, Move::Keep(1), Move::Reply(1)] {
        play.make(&step);
    }
    assert_eq!(play.team.inbox(&Party::Helper(1)).filter(|letter| letter.kind == LetterKind::Result).count(), 1);
    assert!(play.team.helpers[&2].outcome.as_ref().is_some_and(|outcome| outcome.for_person));
}

#[test]
fn a_budget_counts_the_whole_tree() {
    let mut play = Play::new(6);
    for step in [Move::Dispatch { by: 0, todo: 0 }, Move::Keep(0), Move::Dispatch { by: 1, todo: 1 }, Move::Keep(1)] {
        play.make(&step);
    }
    let budget = turnminder_rules::team::Budget { tokens: Some(100), time: None };
    play.team.resume(&Caller::PERSON, 1, Some(budget), play.now).expect("a budget");
    play.team.spend(1, 60, Default::default(), play.now);
    assert!(play.is_running(1) && play.is_running(2));
    play.team.spend(2, 40, Default::default(), play.now);
    assert_eq!([1, 2].map(|number| play.team.helpers[&number].ending()), [Some(Ending::BudgetExhausted); 2]);
    assert_eq!(play.team.todos[&1].holder, None);
}
