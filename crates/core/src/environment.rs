//! The environment that keepers and their agents get.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use turnminder_os::{Environment, Local, Machine};
use turnminder_rules::team::{Helper, Launch};
use turnminder_runtimes::{About, RUNTIMES, Site, of_process};

use crate::{Core, Role};

/// Set to the helper's token in its agent's environment, so that all that it started can be found.
pub const HELPER_MARK: &str = "TURNMINDER_HELPER";

const TERMINAL_VARIABLES: &str = "TMUX TMUX_PANE STY WINDOW WINDOWID TERM_SESSION_ID TERM_PROGRAM TERM_PROGRAM_VERSION \
    ITERM_SESSION_ID KITTY_WINDOW_ID KITTY_PID KITTY_LISTEN_ON WEZTERM_PANE WEZTERM_UNIX_SOCKET WT_SESSION ZELLIJ \
    ZELLIJ_PANE_ID ZELLIJ_SESSION_NAME SSH_TTY GPG_TTY PWD OLDPWD TURNMINDER_CALL";

impl Core {
    /// What this process hands on to a keeper.
    pub(crate) fn environment(&self) -> &Environment {
        if self.0.role == Role::Service { self.filled_environment() } else { &self.site().environment }
    }

    /// The site as the person's own shell has it, which may name other homes than a desktop launcher does.
    pub(crate) fn shell_site(&self) -> Site {
        Site { environment: self.environment().clone(), ..self.site().clone() }
    }

    fn filled_environment(&self) -> &Environment {
        self.0.filled.get_or_init(|| {
            let mut environment = self.site().environment.clone();
            // Codex gives an MCP server next to nothing of its own environment.

            let parent = turnminder_os::ancestors(&Local, std::process::id())
                .nth(1)
                .filter(|parent| of_process(&parent.name).is_some());
            parent.into_iter().for_each(|agent| fill(&mut environment, Local.environment(agent.id.pid)));
            let login = login_environment(&environment);
            fill(&mut environment, login);
            environment
        })
    }

    /// Finds a runtime's program, and notes what a revival must use again.
    pub(crate) fn launch(&self, about: &About) -> Result<Launch> {
        let find = |environment: &Environment| -> Option<Launch> {
            let path = environment.get("PATH")?.clone();
            let is_set = |(name, value): &(&String, &String)| (about.is_sign_in_variable)(name) && !value.is_empty();
            Some(Launch {
                program: which::which_in(about.name, Some(&path), std::env::current_dir().unwrap_or_default()).ok()?,
                path,
                home: std::path::absolute(about.home(environment, self.site())).ok()?,
                home_is_named: environment.get(about.home_variable).is_some_and(|named| !named.is_empty()),
                sign_in: environment.iter().filter(is_set).map(|(name, _)| name.clone()).collect(),
            })
        };
        let launch = find(self.environment()).or_else(|| find(self.filled_environment()));
        launch.with_context(|| {
            format!(
                "{} is not installed: there is no `{}` on your PATH. Install it, or choose another runtime",
                about.title, about.name
            )
        })
    }

    /// An agent's environment. It refuses rather than let the agent fall back on another account.
    pub(crate) fn agent_environment(&self, about: &About, helper: &Helper) -> Result<Environment> {
        let launch = &helper.engine.launch;
        let missing = |environment: &Environment| {
            launch.sign_in.iter().find(|name| environment.get(*name).is_none_or(String::is_empty))
        };
        let mut environment =
            if missing(self.environment()).is_some() { self.filled_environment() } else { self.environment() }.clone();
        if let Some(name) = missing(&environment) {
            bail!(
                "it was started with {name} set, which is set neither here nor in your login shell; set it and try again"
            );
        }
        strip_session(&mut environment);
        environment.retain(|name, _| !(about.is_sign_in_variable)(name) || launch.sign_in.contains(name));
        environment.remove(about.home_variable);
        environment
            .extend(launch.home_is_named.then(|| (about.home_variable.into(), launch.home.to_string_lossy().into())));
        environment.extend([("PATH".into(), launch.path.clone()), (HELPER_MARK.into(), helper.token.clone())]);
        Ok(environment)
    }
}

/// Takes out what ties a process to one terminal, one session or one helper.
pub fn strip_session(environment: &mut Environment) {
    let of_sessions = RUNTIMES.iter().flat_map(|runtime| runtime.about().session_variables.iter().copied());
    for name in TERMINAL_VARIABLES.split_whitespace().chain(of_sessions).chain([HELPER_MARK]) {
        environment.remove(name);
    }
}

fn fill(environment: &mut Environment, from: Environment) {
    for (name, value) in from {
        let known = environment.entry(name.clone()).or_insert_with(|| value.clone());
        if name == "PATH" {
            let mut folders: Vec<PathBuf> = std::env::split_paths(known).collect();
            // What the shell adds goes first, as it does in a terminal.
            let added: Vec<PathBuf> =
                std::env::split_paths(&value).filter(|folder| !folders.contains(folder)).collect();
            let system = folders
                .iter()
                .position(|folder| folder.starts_with("/usr") || folder.starts_with("/bin"))
                .unwrap_or(folders.len());
            folders.splice(system..system, added);
            *known = std::env::join_paths(folders).map_or(known.clone(), |path| path.to_string_lossy().into());
        }
    }
}

fn login_environment(own: &Environment) -> Environment {
    const START: &str = "turnminder-environment:";
    let Some(shell) = own.get("SHELL").filter(|_| cfg!(unix)) else { return Environment::new() };
    // Interactive as well, since that is where most people's set-up of Node and their keys is.
    let mut command = Command::new(shell);
    command.args(["-l", "-i", "-c", &format!("printf {START}; exec env -0")]);
    let output = turnminder_os::output_within(&mut command, b"", Duration::from_secs(5))
        .map(|output| output.stdout)
        .unwrap_or_default();
    let output = String::from_utf8_lossy(&output);
    let entries =
        output.split_once(START).map_or("", |(_, rest)| rest).split('\0').filter_map(|entry| entry.split_once('='));
    entries.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}
