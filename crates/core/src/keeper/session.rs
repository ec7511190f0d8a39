//! A running agent: what it says goes into the store, and what the store holds for it goes to it.

mod commands;
mod news;

use std::collections::HashMap;
use std::sync::mpsc::RecvTimeoutError;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Result;
use turnminder_os::Process;
use turnminder_rules::fleet::Command;
use turnminder_rules::team::{Helper, Live, Orders, Party, Phase, SETTLING, Team};
use turnminder_rules::time::Alarm;
use turnminder_rules::watchdog::Watchdog;
use turnminder_rules::{Settings, Time};
use turnminder_runtimes::conversation::Conversation;
use turnminder_runtimes::drive::Event;
use turnminder_runtimes::transcript::Depth;

use self::commands::stray_id;
use self::news::News;
use super::agent::Agent;
use super::{Keeper, Wake, deliver_to_peers, letter_key, opening, processes};
use crate::store::TooNew;

/// A transcript trails the agent's own word by about half of this.
const TRANSCRIPT_LAG: Duration = Duration::from_millis(250);
/// A provider that has failed for this long is worth the person's notice.
const UNREACHABLE_AFTER: Duration = Duration::from_secs(15);

pub struct Session<'a> {
    keeper: &'a Keeper,
    agent: Agent,
    /// The record as of the last step.
    helper: Helper,
    conversation: Option<Conversation>,
    /// What the store has not been told yet. It is kept while the store cannot be written.
    news: Vec<News>,
    letters: HashMap<String, u32>,
    watchdog: Watchdog,
    /// The zero of the watchdog's clock, which stands still while the machine sleeps.
    began: Instant,
    last_sign: Instant,
    idle_since: Option<Instant>,
    /// Since when working time has not been counted.
    uncounted_since: Option<Instant>,
    retrying: Option<(Instant, Time, String)>,
    courier: Option<JoinHandle<()>>,
}

impl<'a> Session<'a> {
    pub fn open(keeper: &'a Keeper, helper: &Helper) -> Result<Session<'a>> {
        let opened = opening::open(keeper, helper)?;
        let helper = keeper.core.change(|team, now| {
            team.started(keeper.number, opened.session, now);
            let helper = team.helper_mut(keeper.number)?;
            (helper.engine.transcript, helper.live.pid) = (opened.transcript, Some(opened.agent.pid()));
            Ok(helper.clone())
        })?;
        tracing::info!(helper = helper.number, runtime = helper.engine.runtime, "its agent has started");
        let (began, last_sign) = (Instant::now(), Instant::now());
        let (conversation, news, letters, watchdog, idle_since, uncounted_since, retrying, courier) =
            Default::default();
        Ok(Session {
            keeper,
            agent: opened.agent,
            helper,
            conversation,
            news,
            letters,
            watchdog,
            began,
            last_sign,
            idle_since,
            uncounted_since,
            retrying,
            courier,
        })
    }

    /// Runs until the agent exits or is no longer wanted. Returns how it ended, in case that was in mid-turn.
    pub fn run(mut self) -> String {
        let mut has_exited = false;
        let cause = loop {
            let mut alarm = Alarm(Some(self.keeper.sweep()));
            match self.step(&mut alarm) {
                Ok(true) if has_exited => break self.agent.cause_of_exit(),
                Ok(true) => {}
                Ok(false) => break self.wind_down(),
                Err(error) if error.is::<TooNew>() => break error.to_string(),
                Err(_) => {
                    tracing::warn!(helper = self.keeper.number, "the store cannot be written; trying again");
                    std::thread::sleep(Duration::from_secs(1));
                    alarm.set(Duration::ZERO);
                }
            }
            has_exited |= self.listen(Instant::now() + alarm.0.unwrap_or_default());
        };
        let _ = self.courier.take().map(JoinHandle::join);
        cause
    }

    /// Hears the agent until something calls for a step. Returns whether it has exited.
    fn listen(&mut self, mut deadline: Instant) -> bool {
        loop {
            match self.keeper.wakes.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(Wake::Line(line)) => {
                    let events = self.agent.drive(|driver, out| driver.hear(&line, out));
                    self.note(events);
                    deadline = deadline
                        .min(Instant::now() + if self.news.is_empty() { TRANSCRIPT_LAG } else { Duration::ZERO });
                }
                Ok(Wake::Bell) => deadline = Instant::now(),
                Ok(Wake::Exit(pid)) if pid != self.agent.pid() => {}
                Ok(Wake::Exit(_)) | Err(RecvTimeoutError::Disconnected) => return true,
                Err(RecvTimeoutError::Timeout) => return false,
            }
        }
    }

    fn note(&mut self, events: Vec<Event>) {
        for event in events {
            match event {
                Event::Retrying(words) => {
                    self.retrying.get_or_insert((Instant::now(), turnminder_os::now(), String::new())).2 = words
                }
                Event::Subagent(path) => {
                    self.conversation.iter_mut().for_each(|conversation| conversation.add_subagent(path.clone()))
                }
                Event::EndMarked(mark) => {
                    // The runtime goes first, so that it knows the command was ended.
                    std::thread::sleep(Duration::from_millis(150));
                    processes::end_marked(&mark, self.agent.pid());
                }
                Event::Progress => (self.last_sign, self.retrying) = (Instant::now(), None),
                Event::TurnEnded(Ok(text)) => {
                    self.retrying = None;
                    let report = self.report(text);
                    self.news.push(News::Replied(Box::new(report)));
                }
                other => {
                    if other == Event::TurnStarted {
                        self.watchdog.new_turn();
                    }
                    self.last_sign = Instant::now();
                    self.news.push(News::Event(other));
                }
            }
        }
    }

    fn read_transcript(&mut self) {
        let open = || {
            let format = turnminder_runtimes::named(&self.helper.engine.runtime).ok()?.about().format;
            Some(Conversation::new(opening::transcript(&self.helper)?, &self.helper.cwd, format, Depth::Recent))
        };
        self.conversation = self.conversation.take().or_else(open);
        self.conversation.as_mut().map(Conversation::catch_up);
    }

    /// Returns false once the agent is no longer wanted.
    fn step(&mut self, alarm: &mut Alarm) -> Result<bool> {
        let settings = self.keeper.core.settings();
        self.read_transcript();
        let strays = processes::strays(self.agent.pid());
        let commands = self.watch_commands(&settings, &strays, alarm);
        let live = self.live(commands, &settings, alarm);
        let worked = self.uncounted_since.map(|since| since.elapsed()).unwrap_or_default();
        let is_tired =
            self.idle_since.is_some_and(|since| passed(since, settings.sleep_after, alarm)) && live.commands.is_empty();
        let (number, token) = (self.keeper.number, &self.keeper.token);

        let (team, orders, counted) = self.keeper.core.apply(|team, now| {
            let is_ours =
                |helper: &Helper| helper.token == *token && matches!(helper.phase, Phase::Working | Phase::Idle);
            if !team.helpers.get(&number).is_some_and(is_ours) {
                return (None, Orders::default(), false);
            }
            team.helpers.entry(number).and_modify(|helper| helper.live = live);
            self.news.iter().for_each(|news| self.tell(team, news, &settings, now));
            // Counting at every step would make each bell the cause of another.
            let counted = !self.news.is_empty()
                || worked >= Duration::from_secs(5)
                || team.time_left(number).is_some_and(|left| left <= worked);
            if counted && !worked.is_zero() {
                team.spend(number, 0, worked, now);
            }
            if is_tired && self.news.is_empty() {
                team.put_to_sleep(number, now);
            }
            let is_wanted = team.helpers.get(&number).is_some_and(is_ours);
            if is_wanted {
                team.wake(number, &settings, now);
            }
            let orders = if is_wanted { team.orders(number, now) } else { Orders::default() };
            team.remind(&settings, &team.clock(now), alarm);
            (is_wanted.then(|| team.clone()), orders, counted)
        })?;
        self.news.clear();
        let Some((team, helper)) = team.as_ref().and_then(|team| Some((team, team.helpers.get(&number)?))) else {
            return Ok(false);
        };
        self.helper = helper.clone();
        self.set_clocks(team, counted, alarm);
        self.carry_out(orders, &strays);
        let has_mail_for_peer = team
            .letters
            .values()
            .any(|letter| matches!(letter.to, Party::Peer(_)) && letter.wakes && letter.handed.is_none());
        if has_mail_for_peer && self.courier.as_ref().is_none_or(JoinHandle::is_finished) {
            let core = self.keeper.core.clone();
            self.courier = Some(std::thread::spawn(move || deliver_to_peers(&core)));
        }
        if has_mail_for_peer || !self.news.is_empty() {
            alarm.set(TRANSCRIPT_LAG);
        }
        Ok(true)
    }

    fn live(&mut self, commands: Vec<Command>, settings: &Settings, alarm: &mut Alarm) -> Live {
        // A command that holds it up is the watchdog's business, and a wait for others is no silence.
        if self.uncounted_since.is_none() || commands.iter().any(|command| !command.background) {
            self.last_sign = Instant::now();
        }
        let is_quiet = self.uncounted_since.is_some()
            && !settings.quiet_after.is_zero()
            && passed(self.last_sign, settings.quiet_after, alarm);
        let (seen, old) =
            (self.conversation.as_ref().map(Conversation::sighting).unwrap_or_default(), &self.helper.live);
        let is_working = self.helper.phase == Phase::Working;
        Live {
            pid: Some(self.agent.pid()),
            model: seen.model.or(old.model.clone()),
            doing: seen.doing.filter(|_| is_working),
            last_words: seen.last_words.or(old.last_words.clone()),
            commands,
            edited: seen.edited.iter().map(|path| crate::places::resolved(path)).collect(),
            context_tokens: seen.context_tokens,
            context_window: seen.context_window.or(old.context_window),
            quiet_since: is_quiet.then(|| old.quiet_since.unwrap_or_else(turnminder_os::now)),
            unreachable: self
                .retrying
                .clone()
                .filter(|(since, ..)| is_working && passed(*since, UNREACHABLE_AFTER, alarm))
                .map(|(_, at, words)| (at, words)),
        }
    }

    fn set_clocks(&mut self, team: &Team, counted: bool, alarm: &mut Alarm) {
        let (party, now) = (Party::Helper(self.keeper.number), Instant::now());
        let is_working = team.holding_places().iter().any(|helper| helper.number == self.keeper.number);
        let is_idle = self.helper.phase == Phase::Idle && !team.is_busy(self.keeper.number);
        // A deadline that has just begun is only known to the next step.
        if is_working != self.uncounted_since.is_some() || is_idle != self.idle_since.is_some() {
            alarm.set(TRANSCRIPT_LAG);
        }
        self.uncounted_since = is_working.then(|| self.uncounted_since.filter(|_| !counted).unwrap_or(now));
        self.idle_since = is_idle.then(|| self.idle_since.unwrap_or(now));
        if let Some((left, since)) = team.time_left(self.keeper.number).zip(self.uncounted_since) {
            alarm.set(left.saturating_sub(since.elapsed()).clamp(Duration::from_millis(20), Duration::from_secs(5)));
        }
        let is_settling = team.inbox(&party).any(|letter| letter.heard.is_some())
            || team.questions.values().any(|asked| asked.agent == party && asked.forwarded.is_some());
        if is_settling || (is_idle && !self.helper.live.commands.is_empty()) {
            alarm.set(SETTLING);
        }
    }

    fn carry_out(&mut self, orders: Orders, strays: &[Process]) {
        strays
            .iter()
            .filter(|stray| orders.commands_to_end.contains(&stray_id(stray)))
            .for_each(|stray| processes::end_tree(stray.id, processes::GRACE));
        let keys: Vec<String> = orders.letters.iter().map(|letter| letter_key(&self.helper, letter)).collect();
        self.letters.extend(keys.iter().cloned().zip(orders.letters.iter().map(|letter| letter.id)));
        let running = self.agent.driver.commands(self.conversation.as_ref());
        let events = self.agent.drive(|driver, out| {
            orders.answers.iter().for_each(|(request, _, answer)| driver.answer(request, answer, out));
            orders.letters.iter().zip(&keys).for_each(|(letter, key)| driver.say(key, &letter.text, out));
            for command in running.iter().filter(|command| orders.commands_to_end.contains(&command.id)) {
                let why = format!(
                    "This command was ended on request: `{}`",
                    turnminder_rules::text::line(&command.text, 120)
                );
                driver.end_command(&command.id, Some(why.as_str()).filter(|_| !command.background), out);
            }
        });
        self.note(events);
    }

    /// Lets the runtime close its turn in its transcript before its process is ended.
    fn wind_down(&mut self) -> String {
        if self.helper.phase == Phase::Working && !self.agent.has_exited() {
            self.agent.drive(|driver, out| driver.interrupt(out));
            let deadline = Instant::now() + Duration::from_millis(1500);
            while let Ok(wake) = self.keeper.wakes.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                let is_over = match wake {
                    Wake::Line(line) => self
                        .agent
                        .drive(|driver, out| driver.hear(&line, out))
                        .iter()
                        .any(|event| matches!(event, Event::TurnEnded(_))),
                    Wake::Exit(pid) => pid == self.agent.pid(),
                    Wake::Bell => false,
                };
                if is_over {
                    break;
                }
            }
        }
        "it was ended".into()
    }
}

/// Whether `length` has passed since `then`. If not, the alarm is set for when it will have.
fn passed(then: Instant, length: Duration, alarm: &mut Alarm) -> bool {
    let left = length.saturating_sub(then.elapsed());
    (!left.is_zero()).then(|| alarm.set(left)).is_none()
}
