//! The settings and their defaults.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::notice::NoticeKind;
use crate::watchdog;

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub bash_timeout: Duration,
    pub stale_after: Duration,
    pub quiet_after: Duration,
    pub sleep_after: Duration,
    pub long_turn: Duration,
    pub idle_after: Duration,
    pub idle_every: Duration,
    pub idle_repeats: u32,
    pub ask_every: Duration,
    pub unattended_turns: u32,
    pub working: u32,
    pub kept: u32,
    pub max_depth: u32,
    pub only_named: bool,
    pub agents_may_dispatch: bool,
    pub start_at_login: bool,
    pub mute: Vec<NoticeKind>,
    pub hosts: Vec<String>,
    pub on_notice: Vec<String>,
    pub on_notice_text: bool,
    /// Names and their folders, with links resolved.
    pub peers: Vec<(String, PathBuf)>,
    pub projects: BTreeMap<PathBuf, ProjectSettings>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProjectSettings {
    pub bash_timeout: Option<Duration>,
    pub copy: Vec<String>,
    pub setup: Option<String>,
    pub allow: Vec<String>,
    pub allow_longer: Vec<String>,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            bash_timeout: watchdog::DEFAULT_LIMIT,
            stale_after: Duration::from_mins(10),
            quiet_after: Duration::from_mins(20),
            sleep_after: Duration::from_mins(10),
            long_turn: Duration::from_mins(1),
            idle_after: Duration::from_mins(2),
            idle_every: Duration::from_mins(10),
            idle_repeats: 0,
            ask_every: Duration::from_mins(5),
            unattended_turns: 20,
            working: 6,
            kept: 8,
            max_depth: 2,
            only_named: false,
            agents_may_dispatch: true,
            start_at_login: false,
            mute: Vec::new(),
            hosts: Vec::new(),
            on_notice: Vec::new(),
            on_notice_text: false,
            peers: Vec::new(),
            projects: BTreeMap::new(),
        }
    }
}

impl Settings {
    /// The name of the nearest named ancestor of `folder`.
    pub fn name_of(&self, folder: &Path) -> Option<&str> {
        let ancestors = self.peers.iter().filter(|(_, named)| folder.starts_with(named));
        ancestors.max_by_key(|(_, named)| named.components().count()).map(|(name, _)| name.as_str())
    }

    pub fn allows(&self, project: &Path, command: &str) -> bool {
        self.projects.get(project).is_some_and(|project| project.allow.iter().any(|allowed| allowed == command))
    }

    /// The limit for one command. `chosen` is a helper's `--bash-timeout`.
    pub fn command_limit(&self, project: &Path, command: &str, chosen: Option<Duration>) -> Duration {
        let project = self.projects.get(project);
        if project.is_some_and(|project| project.allow_longer.iter().any(|longer| longer == command)) {
            return watchdog::LONGEST_LIMIT;
        }
        let given = [chosen, project.and_then(|project| project.bash_timeout), Some(self.bash_timeout)];
        watchdog::bounded(given.into_iter().flatten().find(|limit| !limit.is_zero()))
    }
}
