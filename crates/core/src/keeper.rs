//! The process that runs one helper. It owns the agent's pipes, the watchdog, the budget, sleep and mail to agents.

mod agent;
mod opening;
mod processes;
mod session;
mod to_peers;

use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;
use turnminder_os::Local;
use turnminder_rules::heard::Heard;
use turnminder_rules::team::{Helper, Letter, Party, Phase};
use turnminder_runtimes::transcript::{Depth, Transcript};

pub(crate) use self::opening::{offers, transcript};
pub(crate) use self::processes::{end_leftovers, end_tree, is_keeper};
use self::session::Session;
pub(crate) use self::to_peers::deliver_to_peers;
use crate::folders::Folders;
use crate::{Core, environment, worktree};

/// Covers a missed bell, and a keeper that died while it held the last place.
const SWEEP: Duration = Duration::from_secs(30);
const DEAF_SWEEP: Duration = Duration::from_millis(300);

struct Keeper {
    core: Core,
    number: u32,
    token: String,
    sender: Sender<Wake>,
    wakes: Receiver<Wake>,
    folders: Folders,
}

enum Wake {
    Bell,
    Line(Value),
    /// The agent with this pid has exited.
    Exit(u32),
}

pub(crate) fn lock_name(number: u32) -> String {
    format!("keeper-{number}")
}

/// Starts a keeper, which leaves at once if the helper has one.
pub(crate) fn start(core: &Core, number: u32) {
    let mut variables = core.environment().clone();
    environment::strip_session(&mut variables);
    let mut command = Command::new(&core.places().program);
    command.args(["keeper", &number.to_string()]).env_clear().envs(variables).current_dir(&core.places().data);
    if let Err(error) = turnminder_os::detach(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()))
    {
        let cause = format!("cannot start its keeper, {}: {error}", core.places().program.display());
        let _ = core.apply(|team, now| team.start_failed(number, cause, now));
    }
}

/// The whole life of a keeper.
pub fn keep(core: &Core, number: u32) -> Result<()> {
    turnminder_os::adopt_orphans()?;
    // A sender who found the lock held has left its mail, so the inbox is read again after letting go.
    while let Some(lock) = core.places().try_lock(&lock_name(number))? {
        Keeper::claim(core, number)?.map(Keeper::run).transpose()?;
        drop(lock);
        if !core.team()?.needs_keeper(number) {
            break;
        }
    }
    Ok(())
}

impl Keeper {
    fn claim(core: &Core, number: u32) -> Result<Option<Keeper>> {
        let (sender, wakes) = channel();
        let bell = sender.clone();
        let mut folders = Folders::new(move |_| bell.send(Wake::Bell).unwrap_or_default());
        folders.want(&core.places().bell_folder());
        // It is made, since waiting for it to appear would mean watching the busy folder above it.
        if let Some(folder) = core.places().config.parent().filter(|folder| std::fs::create_dir_all(folder).is_ok()) {
            folders.want(folder);
        }
        let claimed = core.apply(|team, now| {
            let dead = team.helpers.get(&number)?.keeper;
            dead.into_iter().for_each(|dead| team.keeper_gone(number, dead, now));
            let helper = team.helpers.get_mut(&number)?;
            helper.keeper = Some(turnminder_os::this_process());
            Some((helper.token.clone(), dead.is_some()))
        })?;
        let Some((token, follows_dead)) = claimed else { return Ok(None) };
        if follows_dead {
            end_leftovers(&token);
        }
        Ok(Some(Keeper { core: core.clone(), number, token, sender, wakes, folders }))
    }

    fn run(self) -> Result<()> {
        while let Some(helper) = self.wait_for_work()? {
            let (cause, started) = match Session::open(&self, &helper) {
                Ok(session) => (session.run(), true),
                Err(error) => (format!("{error:#}"), false),
            };
            processes::end_all(&self.token);
            tracing::info!(helper = self.number, started, "its agent has ended");
            self.close(&helper, cause, started)?;
        }
        Ok(())
    }

    /// The helper once it has work and a place. `None` once there is nothing more to keep it for.
    fn wait_for_work(&self) -> Result<Option<Helper>> {
        loop {
            let Some(helper) = self.helper()? else { return Ok(None) };
            self.recover_letters(&helper)?;
            let settings = self.core.settings();
            let next = self.core.apply(|team, now| {
                team.announce(self.number, now);
                if team.wake(self.number, &settings, now) {
                    return Some(team.helpers.get(&self.number).cloned());
                }
                let is_queued = team.is_busy(self.number) && !team.is_held(self.number);
                team.helpers
                    .entry(self.number)
                    .and_modify(|helper| helper.keeper = helper.keeper.filter(|_| is_queued));
                (!is_queued).then_some(None)
            })?;
            if let Some(next) = next {
                deliver_to_peers(&self.core);
                return Ok(next);
            }
            if self.wakes.recv_timeout(self.sweep().min(Duration::from_secs(5))).is_err() {
                self.core.reconciled_team()?;
            }
        }
    }

    /// Sorts the letters that the last agent was given by whether its transcript has them.
    fn recover_letters(&self, helper: &Helper) -> Result<()> {
        if self.core.team()?.inbox(&Party::Helper(self.number)).all(|letter| letter.handed.is_none()) {
            return Ok(());
        }
        let mut heard = Heard::default();
        if let Some(path) = opening::transcript(helper) {
            let format = turnminder_runtimes::named(&helper.engine.runtime)?.about().format;
            Transcript::new(path, format, Depth::Whole).catch_up_with(&mut |entry| heard.note(entry));
        }
        let in_history = |letter: &Letter| heard.take(&letter_key(helper, letter), letter);
        self.core.apply(|team, now| team.recover_letters(self.number, in_history, now))
    }

    fn close(&self, opened: &Helper, cause: String, started: bool) -> Result<()> {
        let Some(helper) = self.helper()? else { return Ok(()) };
        let never_ran = !started && helper.phase == Phase::Starting && helper.former_engine.is_none();
        if never_ran {
            opened.worktree.iter().for_each(|worktree| worktree::undo(worktree, &opened.cwd));
        }
        let _ = std::fs::remove_dir_all(self.core.places().helper_folder(&self.token));
        let is_news = helper.is_at_work() || helper.outcome.as_ref().is_some_and(|outcome| !outcome.announced);
        let snapshot = (is_news && !never_ran).then(|| worktree::look(&helper)).flatten();
        self.core.apply(|team, now| {
            if !started && team.helpers.get(&self.number).is_some_and(Helper::is_at_work) {
                team.start_failed(self.number, cause.clone(), now);
            }
            team.agent_gone(self.number, &cause, now);
            team.helpers
                .entry(self.number)
                .and_modify(|helper| helper.snapshot = snapshot.map(|(new, _)| new).or(helper.snapshot.take()));
            team.announce(self.number, now);
        })
    }

    /// `None` once it is finished, or if another store has taken the place of ours.
    fn helper(&self) -> Result<Option<Helper>> {
        Ok(self.core.team()?.helpers.remove(&self.number).filter(|helper| helper.token == self.token))
    }

    /// Fails once the helper has been stopped, to cut a slow start short.
    fn check_wanted(&self) -> Result<()> {
        self.helper()?.filter(Helper::is_at_work).map(drop).context("it was stopped while it was starting")
    }

    fn sweep(&self) -> Duration {
        if self.folders.is_deaf() { DEAF_SWEEP } else { SWEEP }
    }
}

/// The same UUID each time that a letter is sent, by which a runtime knows not to run it twice.
fn letter_key(helper: &Helper, letter: &Letter) -> String {
    let token = uuid::Uuid::parse_str(&helper.token).unwrap_or_default();
    uuid::Uuid::from_u128(token.as_u128() ^ u128::from(letter.id)).to_string()
}

/// Ends a keeper that does not answer, and what it keeps.
pub(crate) fn end_by_force(helper: &Helper) {
    let keeper = helper.keeper.and_then(|keeper| turnminder_os::Machine::find(&Local, keeper)).filter(is_keeper);
    keeper.into_iter().for_each(|keeper| turnminder_os::signal(keeper.id, turnminder_os::Signal::Kill));
}
