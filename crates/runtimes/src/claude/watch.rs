//! Live sessions, each found by its session file.

mod verdict;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use turnminder_os::Process;
use turnminder_rules::Time;
use turnminder_rules::digest::{Call, Work};
use turnminder_rules::peer::{SeenCommand, Sighting};

use super::record::{self, Record};
use super::{ABOUT, transcript};
use crate::conversation::Conversation;
use crate::files;
use crate::look::{FollowUp, Look, Watch, seen_command};

#[derive(Default)]
pub struct Sessions {
    homes: BTreeSet<PathBuf>,
    /// Plain strings compare several times faster than paths.
    by_file: BTreeMap<OsString, Box<Session>>,
}

struct Session {
    home: PathBuf,
    process: Process,
    is_ours: bool,
    /// The last content of the session file that parsed.
    record: Record,
    is_torn: bool,
    record_changed: bool,
    conversation: Option<Conversation>,
    commands: Vec<SeenCommand>,
    follow_up: FollowUp,
    sighting: Option<Arc<Sighting>>,
}

impl Watch for Sessions {
    fn look(&mut self, look: &mut Look, found: &mut Vec<Arc<Sighting>>) {
        if look.changes.sweep {
            self.homes.insert(ABOUT.own_home(look.site));
            self.homes.insert(ABOUT.home(&Default::default(), look.site));
        }
        for home in self.homes.clone() {
            self.read_home(&home, look);
        }
        if look.changes.sweep {
            self.find_other_homes(look);
        }
        let mut are_live =
            look.each(&mut self.by_file, |(file, session), look| session.refresh(file.as_ref(), look)).into_iter();
        self.by_file.retain(|_, _| are_live.next() == Some(true));
        found.extend(self.by_file.values().filter_map(|session| session.sighting.clone()));
    }
}

impl Sessions {
    fn find_other_homes(&mut self, look: &mut Look) {
        let known: BTreeSet<u32> = self.by_file.values().map(|session| session.process.id.pid).collect();
        for process in look.other_processes(&ABOUT, &known) {
            let home = ABOUT.home(&look.machine.environment(process.id.pid), look.site);
            let home = look.machine.folder(process.id.pid).unwrap_or_default().join(home);
            if self.homes.insert(home.clone()) {
                self.read_home(&home, look);
            }
        }
    }

    fn read_home(&mut self, home: &Path, look: &mut Look) {
        let folder = home.join("sessions");
        let is_here = |path: &&Path| path.parent() == Some(&folder);
        let mut changed: BTreeSet<OsString> =
            look.changes.paths.iter().map(PathBuf::as_path).filter(is_here).map(Into::into).collect();
        if look.remade(&folder) {
            changed.extend(files::list(&folder).map(Into::into));
            changed.extend(self.by_file.keys().map(Path::new).filter(is_here).map(Into::into));
            look.watch_folder(folder);
        }
        changed.retain(|file| files::has_extension(file.as_ref(), "json"));
        let sessions = changed.into_iter().map(|file| (self.by_file.remove(&file), PathBuf::from(file)));
        let read = look.each(sessions, |(known, file), look| {
            let process = look.machine.process(files::stem(&file).parse().ok()?)?;
            let mut session = known
                .filter(|known| known.process.id == process.id)
                .unwrap_or_else(|| Box::new(Session::new(home, &process, look)));
            session.process = process;
            session.read_record(&file).then(|| (file.into_os_string(), session))
        });
        self.by_file.extend(read.into_iter().flatten());
    }
}

impl Session {
    fn new(home: &Path, process: &Process, look: &Look) -> Session {
        Session {
            home: home.to_owned(),
            process: process.clone(),
            is_ours: look.is_ours(process),
            record: Record::default(),
            is_torn: false,
            record_changed: true,
            conversation: None,
            commands: Vec::new(),
            follow_up: FollowUp::default(),
            sighting: None,
        }
    }

    /// Returns false if the file is gone, or was left by an earlier process with this pid.
    fn read_record(&mut self, file: &Path) -> bool {
        let record = record::read(file);
        self.is_torn = record.is_none();
        let Some(record) = record else {
            let is_own = |at: Time| (ABOUT.is_process)(&self.process.name) && self.process.could_have_written(at);
            return files::modified(file).is_some_and(|at| self.record.session.is_some() || is_own(at));
        };
        if record.session != self.record.session {
            self.conversation = None;
        }
        self.record_changed |= record != self.record;
        self.record = record;
        match self.record.process_start {
            Some(start) if turnminder_os::EXACT_START => start == self.process.id.start,
            _ => self.process.could_have_written(self.record.started),
        }
    }

    /// Returns false once the process has gone.
    fn refresh(&mut self, file: &Path, look: &mut Look) -> bool {
        if look.exited(self.process.id) {
            return false;
        }
        if self.is_ours || self.record.is_vacant {
            self.sighting = None;
            look.wants.exits.push(self.process.id);
            return true;
        }
        let due = self.follow_up.is_due(look);
        if due && self.is_torn && !self.read_record(file) {
            return false;
        }
        let record_changed = std::mem::take(&mut self.record_changed);
        let written = self.catch_up(look, record_changed || due);
        let command_exited = self.commands.iter().any(|command| look.exited(command.process));
        if record_changed || due || command_exited || look.changes.sweep {
            self.find_commands(look);
        }
        let shell_call = |(at, call): &(Time, Call)| {
            call.work == Work::Shell && self.commands.iter().all(|command| command.since < *at)
        };
        if (record_changed && self.record.status != "idle") || (written && self.open_calls().any(shell_call)) {
            self.follow_up.begin(look);
        }
        if record_changed || due || command_exited || written || look.changes.sweep {
            self.publish(file, look);
        }
        self.follow_up.set_alarm(look);
        true
    }

    fn catch_up(&mut self, look: &mut Look, forced: bool) -> bool {
        let Some(session) = &self.record.session else { return false };
        let cwd = self.record.cwd.as_deref().unwrap_or(Path::new(""));
        let open = |path| Conversation::new(path, cwd, ABOUT.format, look.depth);
        let conversation =
            self.conversation.get_or_insert_with(|| open(transcript::expected(&self.home, session, cwd)));
        // The subagents' folder has the transcript's name, less its extension.
        let touched = look.touched(&conversation.main.path) || look.touched(&conversation.main.path.with_extension(""));
        if !(forced || touched) {
            return false;
        }
        let mut written = conversation.main.catch_up();
        if let Some(path) =
            (!conversation.main.exists()).then(|| transcript::locate(&self.home, session, cwd)).flatten()
        {
            *conversation = open(path);
            written = conversation.main.catch_up();
        }
        let busy = self.record.status != "idle";
        if busy || look.ring.is_some() {
            written |= conversation.catch_up_subagents();
        }
        look.watch_file(&conversation.main.path);
        conversation.subagent_folder().filter(|_| busy).into_iter().for_each(|folder| look.watch_folder(folder));
        written
    }

    /// A command is a direct child, wrapped in a script that ends with `eval '<command>'`.
    fn find_commands(&mut self, look: &Look) {
        let children =
            if self.record.status == "idle" { Vec::new() } else { look.machine.children(self.process.id.pid) };
        let command = |child: &Process| {
            let known = self.commands.iter().find(|command| command.process == child.id).cloned();
            known.or_else(|| Some(seen_command(child, unwrap_command(look.machine.arguments(child.id.pid).last()?)?)))
        };
        self.commands = children.iter().filter_map(command).collect();
    }

    fn open_calls(&self) -> impl Iterator<Item = &(Time, Call)> {
        self.conversation.iter().flat_map(Conversation::open_calls)
    }
}

pub fn unwrap_command(script: &str) -> Option<String> {
    let (_, rest) = script.split_once(" && eval ")?;
    shlex::Shlex::new(rest).next()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_command_is_read_out_of_its_wrapper() {
        let wrapped =
            r#"source a.sh && { eval "$x"; } && eval 'echo '"'"'a && b'"'"'' < /dev/null && pwd -P >| /tmp/cwd"#;
        assert_eq!(super::unwrap_command(wrapped).as_deref(), Some("echo 'a && b'"));
        assert_eq!(super::unwrap_command("npx some-mcp-server"), None);
    }
}
