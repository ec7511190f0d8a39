//! The tmux server and pane that a process runs in.

use std::process::Command;

use turnminder_os::{Local, Machine};

use super::ask;

pub struct Tmux {
    socket: String,
    pub pane: String,
    path: String,
}

pub struct Client {
    pub pid: u32,
    pub used_at: u64,
    pub pane: String,
    pub name: String,
}

impl Tmux {
    pub fn of(pid: u32) -> Option<Tmux> {
        let mut environment = Local.environment(pid);
        let socket = environment.get("TMUX")?.rsplitn(3, ',').last()?.to_owned();
        Some(Tmux { socket, pane: environment.remove("TMUX_PANE")?, path: environment.remove("PATH")? })
    }

    pub fn ask(&self, arguments: &[&str]) -> Option<String> {
        ask(Command::new("tmux").args(["-S", &self.socket]).args(arguments).env("PATH", &self.path))
    }

    pub fn clients(&self) -> Vec<Client> {
        let client = |line: &str| {
            let [pid, used_at, pane, name] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else { return None };
            Some(Client {
                pid: pid.parse().ok()?,
                used_at: used_at.parse().ok()?,
                pane: pane.into(),
                name: name.into(),
            })
        };
        let listed = self.ask(&["list-clients", "-F", "#{client_pid} #{client_activity} #{pane_id} #{client_name}"]);
        listed.unwrap_or_default().lines().filter_map(client).collect()
    }
}
