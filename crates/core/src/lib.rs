//! The watcher, the store, the keepers, git, the settings and the actions.
//!
//! There is no daemon: every process opens the same store, and a writer rings a bell file that the others watch. This
//! crate knows no runtime's formats, and nothing of the window.

mod actions;
mod bell;
mod caller;
pub mod doctor;
mod environment;
mod focus;
mod folders;
mod git;
pub mod hook;
pub mod instance;
pub mod keeper;
pub mod logging;
mod pipe;
mod places;
mod reconcile;
pub mod remote;
mod settings;
mod status;
mod store;
mod survey;
pub mod teller;
pub mod watcher;
mod worktree;

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use anyhow::{Result, bail};
pub use focus::has_focus;
pub use places::Places;
use turnminder_os::Environment;
use turnminder_rules::action::Failure;
use turnminder_rules::team::Team;
use turnminder_rules::{Refusal, Settings, Time};
use turnminder_runtimes::Site;
pub use turnminder_runtimes::files::replace as replace_file;

use crate::store::Store;

/// One process's handle on everything. Clones share it.
#[derive(Clone)]
pub struct Core(Arc<Shared>);

struct Shared {
    places: Places,
    site: Site,
    role: Role,
    store: Mutex<Option<Store>>,
    /// Our environment with its gaps filled, which takes a login shell to find out.
    filled: OnceLock<Environment>,
    hosts: remote::Hosts,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Started from a shell, whose environment is what the person means.
    Command,
    /// Started by a desktop, an agent or sshd, which pass on little of the person's environment.
    Service,
    /// A keeper or a hook, which writes often and can repeat what a power cut loses.
    Background,
}

impl Core {
    pub fn new(role: Role) -> Result<Core> {
        let places = Places::find()?;
        let text = |text: std::ffi::OsString| text.into_string().ok();
        let environment = std::env::vars_os().filter_map(|(name, value)| text(name).zip(text(value))).collect();
        let site = Site {
            user_home: places.home.clone(),
            environment,
            exchange: places.exchange(),
            program: places.program.clone(),
        };
        Ok(Core(Arc::new(Shared {
            places,
            site,
            role,
            store: Mutex::default(),
            filled: OnceLock::new(),
            hosts: Default::default(),
        })))
    }

    pub fn places(&self) -> &Places {
        &self.0.places
    }

    pub fn settings(&self) -> Settings {
        settings::load(self.places()).0
    }

    /// What is wrong in the settings file.
    pub fn settings_problems(&self) -> Vec<String> {
        settings::load(self.places()).1
    }

    fn site(&self) -> &Site {
        &self.0.site
    }

    /// Reading makes no store where there is none.
    fn read<T: Default>(&self, work: impl FnOnce(&mut Store) -> Result<T>) -> Result<T> {
        if self.places().store().exists() { self.write(work) } else { Ok(T::default()) }
    }

    fn write<T>(&self, work: impl FnOnce(&mut Store) -> Result<T>) -> Result<T> {
        store::using(&mut locked(&self.0.store), self.places(), self.0.role != Role::Background, work)
    }

    fn team(&self) -> Result<Team> {
        self.read(Store::team)
    }

    /// Applies a rule in one transaction, and then starts a keeper for each helper that it gave something to do.
    fn change<T>(&self, rule: impl FnOnce(&mut Team, Time) -> Result<T, Refusal>) -> Result<T> {
        let (value, woken) = self.write(|store| {
            store.change(|before, team| {
                let value = rule(team, turnminder_os::now())?;
                let is_woken = |number: &u32| {
                    let has_news = team
                        .letters
                        .range(before.desk.last_letter + 1..)
                        .any(|(_, letter)| letter.to.number() == Some(*number));
                    team.needs_keeper(*number) && (has_news || !before.needs_keeper(*number))
                };
                Ok((value, team.helpers.keys().copied().filter(is_woken).collect::<Vec<_>>()))
            })
        })?;
        woken.into_iter().for_each(|number| keeper::start(self, number));
        Ok(value)
    }

    /// [`Core::change`], for a rule that cannot refuse.
    fn apply<T>(&self, rule: impl FnOnce(&mut Team, Time) -> T) -> Result<T> {
        self.change(|team, now| Ok(rule(team, now)))
    }
}

/// Without one, GTK would panic.
pub fn check_display() -> Result<()> {
    if !turnminder_os::has_display() {
        bail!("there is no display for the tray; `turnminder status` and `turnminder watch` work without one");
    }
    Ok(())
}

/// An error as a front end shows it.
pub fn failure(error: anyhow::Error) -> Failure {
    error.downcast().unwrap_or_else(|error| Failure { message: format!("{error:#}"), offer: None })
}

/// A panic ends the whole program, so a poisoned lock never guards a half-made change.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
