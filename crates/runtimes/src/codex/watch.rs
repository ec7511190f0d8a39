//! Loaded threads: whoever has a thread's writer lock open holds it, and has its rollout open too.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use turnminder_rules::peer::{SeenCommand, Sighting};
use turnminder_rules::{ProcessId, Time};

use super::daemon::{Daemon, request_key};
use super::thread::{Program, Thread, lock_folder};
use super::{ABOUT, requests, verdict};
use crate::files;
use crate::json::ValueExt;
use crate::look::{Look, Watch, command_text, is_within, seen_command};

/// A frozen daemon must not hold up the other runtimes' rows for long.
const PATIENCE: Duration = Duration::from_millis(700);
const RETRY_AFTER: Duration = Duration::from_secs(4);
/// How long a new thread may take to be described and to get its screen.
const OPENING: Duration = Duration::from_millis(1500);

#[derive(Default)]
pub struct Threads {
    homes: BTreeSet<PathBuf>,
    programs: Vec<Program>,
    threads: BTreeMap<String, Thread>,
    daemons: BTreeMap<PathBuf, Daemon>,
    failed_at: BTreeMap<PathBuf, Time>,
}

impl Watch for Threads {
    fn look(&mut self, look: &mut Look, found: &mut Vec<Arc<Sighting>>) {
        let mut due = false;
        for thread in self.threads.values_mut() {
            let exited = thread.commands.iter().any(|command| look.exited(command.process));
            if thread.follow_up.is_due(look) || exited {
                (thread.is_dirty, due) = (true, true);
            }
        }
        let is_new_rollout = |path: &PathBuf| {
            let known = self
                .threads
                .values()
                .any(|thread| thread.conversation.as_ref().is_some_and(|known| known.main.path == *path));
            !known && self.homes.iter().any(|home| is_within(path, &home.join("sessions")))
        };
        let rescan = look.changes.sweep
            || self.homes.iter().any(|home| look.touched(&lock_folder(home)))
            || self.programs.iter().any(|program| look.exited(program.process.id))
            || (!self.threads.is_empty() && look.changes.paths.iter().any(is_new_rollout))
            || (due && self.threads.values().any(|thread| thread.is_dirty && thread.sighting.is_none()));
        if rescan {
            self.scan(look);
        }
        for home in self.homes.clone() {
            self.consult_daemon(&home, look);
        }
        let was_dirty = self.threads.values().any(|thread| thread.is_dirty);
        self.read_rollouts(look);
        if was_dirty {
            self.find_commands(look);
            self.find_screens(look);
        }
        self.publish(look);
        found.extend(self.threads.values().filter_map(|thread| thread.sighting.clone()));
    }
}

impl Threads {
    fn scan(&mut self, look: &mut Look) {
        self.homes.extend([ABOUT.own_home(look.site), ABOUT.home(&Default::default(), look.site)]);
        let (mut old, old_programs) = (std::mem::take(&mut self.threads), std::mem::take(&mut self.programs));
        for process in look.processes(&ABOUT).into_iter().filter(|process| !look.is_ours(process)) {
            let known = old_programs.iter().find(|program| program.process.id == process.id);
            let arguments =
                known.map_or_else(|| look.machine.arguments(process.id.pid), |known| known.arguments.clone());
            let hint = if turnminder_os::EXACT_START {
                PathBuf::new()
            } else {
                ABOUT.home(&look.machine.environment(process.id.pid), look.site)
            };
            let open = look.machine.open_files(process.id.pid, &lock_folder(&hint));
            for lock in
                open.iter().filter(|file| files::has_extension(file, "lock") && !files::stem(file).starts_with('.'))
            {
                let Some(home) =
                    lock.parent().and_then(Path::parent).filter(|home| lock.starts_with(lock_folder(home)))
                else {
                    continue;
                };
                self.homes.insert(home.to_owned());
                // A resume that is about to be refused has the lock open for a moment.
                let held =
                    old.extract_if(.., |id, thread| id == files::stem(lock) && thread.holder.id == process.id).next();
                if held.is_none() && self.threads.contains_key(files::stem(lock)) {
                    continue;
                }
                let mut thread = held.map_or_else(|| Thread::new(lock, home, &process), |(_, thread)| thread);
                let is_rollout =
                    |file: &&PathBuf| files::has_extension(file, "jsonl") && files::stem(file).contains(&thread.id);
                let rollout = open.iter().filter(is_rollout).max().cloned().or_else(|| rollout_on_disk(&thread));
                rollout.into_iter().for_each(|rollout| thread.follow(&rollout, look));
                (thread.holder, thread.is_dirty) = (process.clone(), true);
                self.threads.insert(thread.id.clone(), thread);
            }
            self.programs.push(Program { process, arguments });
        }
        for home in &self.homes {
            look.watch_folder(lock_folder(home));
            // The first prompt makes the rollout, in a folder for the day that may not exist yet.
            if self.threads.values().any(|thread| thread.home == *home) {
                let latest = |folder: &PathBuf| files::list(folder).filter(|path| path.is_dir()).max();
                std::iter::successors(Some(home.join("sessions")), latest)
                    .take(4)
                    .for_each(|folder| look.watch_folder(folder));
            }
        }
        look.wants.exits.extend(self.programs.iter().map(|program| program.process.id));
    }

    fn consult_daemon(&mut self, home: &Path, look: &mut Look) {
        let daemons: Vec<ProcessId> =
            self.programs.iter().filter(|program| program.is_daemon()).map(|program| program.process.id).collect();
        let mut held: Vec<&mut Thread> = self
            .threads
            .values_mut()
            .filter(|thread| thread.home == home && daemons.contains(&thread.holder.id))
            .collect();
        let Some(mut daemon) = self.daemons.remove(home).filter(|_| !held.is_empty()).or_else(|| {
            let resting = self.failed_at.get(home).is_some_and(|&at| at <= look.now && look.now - at < RETRY_AFTER);
            (!held.is_empty() && !resting).then(|| {
                Daemon::connect(home, PATIENCE, look.ring.clone()).ok().or_else(|| {
                    self.failed_at.insert(home.to_owned(), look.now);
                    None
                })
            })?
        }) else {
            held.iter_mut()
                .filter(|thread| thread.described.is_some())
                .for_each(|thread| (thread.described, thread.is_dirty) = (None, true));
            return;
        };
        hear_news(&mut daemon, &mut held);
        for thread in held.iter_mut().filter(|thread| thread.is_dirty) {
            describe(&mut daemon, thread);
        }
        hear_news(&mut daemon, &mut held);
        // Only hanging up surely ends a subscription, ours or the one that every client gets to each new subagent.
        let lingers = |thread: &&mut Thread| {
            thread.is_subscribed && if thread.is_subagent() { !thread.is_active() } else { thread.flags().is_empty() }
        };
        if daemon.is_lost() || held.iter().any(lingers) {
            self.failed_at.extend(daemon.is_lost().then(|| (home.to_owned(), look.now)));
            for thread in held {
                (thread.is_subscribed, thread.is_description_stale, thread.is_dirty) = (false, true, true);
                thread.follow_up.begin(look);
            }
            look.wants.alarm.set(Duration::ZERO);
        } else {
            self.daemons.insert(home.to_owned(), daemon);
        }
    }

    fn read_rollouts(&mut self, look: &mut Look) {
        for thread in self.threads.values_mut() {
            let Some(conversation) =
                thread.conversation.as_mut().filter(|known| thread.is_dirty || look.touched(&known.main.path))
            else {
                continue;
            };
            look.watch_file(&conversation.main.path);
            if conversation.main.catch_up() {
                thread.is_dirty = true;
                if !conversation.main.digest.open_calls.is_empty() {
                    thread.follow_up.begin(look);
                }
                let path = conversation.main.path.clone();
                thread.root = thread.root.take().or_else(|| super::rollout::meta(&path).map(|meta| meta.root));
            }
        }
    }

    /// A command is a child of the holder with its thread's id in its environment.
    fn find_commands(&mut self, look: &Look) {
        let holders: BTreeSet<u32> =
            self.threads.values().filter(|thread| thread.is_dirty).map(|thread| thread.holder.id.pid).collect();
        for holder in holders {
            let mut found: BTreeMap<String, Vec<SeenCommand>> = BTreeMap::new();
            for child in look.machine.children(holder) {
                let known = self.threads.values().find_map(|thread| {
                    Some((thread, thread.commands.iter().find(|known| known.process == child.id)?.clone()))
                });
                let new = || {
                    let environment = look.machine.environment(child.id.pid);
                    let thread = self.threads.get(
                        environment
                            .get("CODEX_THREAD_ID")
                            .filter(|_| environment.contains_key("CODEX_TOOL_CALL_ID"))?,
                    )?;
                    let text = command_text(
                        &look.machine.arguments(child.id.pid),
                        thread.conversation.iter().flat_map(|known| known.open_calls()),
                    );
                    Some((thread, seen_command(&child, without_prelude(text))))
                };
                known
                    .or_else(new)
                    .into_iter()
                    .for_each(|(thread, command)| found.entry(thread.id.clone()).or_default().push(command));
            }
            for thread in self.threads.values_mut().filter(|thread| thread.holder.id.pid == holder) {
                let commands = found.remove(&thread.id).unwrap_or_default();
                thread.is_dirty |= commands != thread.commands;
                thread.ran_at = commands.iter().map(|command| command.since).fold(thread.ran_at, Time::max);
                thread.commands = commands;
            }
        }
    }

    /// A thread stays loaded for a minute after its screen has gone or has moved on to another.
    fn find_screens(&mut self, look: &Look) {
        let screens: Vec<&Program> = self.programs.iter().filter(|program| program.is_screen()).collect();
        let pids: Vec<u32> = screens.iter().map(|screen| screen.process.id.pid).collect();
        let mut threads: Vec<&mut Thread> = self.threads.values_mut().filter(|thread| !thread.is_subagent()).collect();
        threads.sort_by_key(|thread| std::cmp::Reverse(thread.last_chosen()));
        let mut free = screens.clone();
        let mut shown: BTreeMap<String, &Program> = BTreeMap::new();
        let by_port = |thread: &Thread| {
            let known = thread.screen.as_ref().map(|screen| screen.id.pid).filter(|pid| pids.contains(pid));
            Some(thread.holder.id.pid)
                .filter(|pid| pids.contains(pid))
                .or(known)
                .or_else(|| look.machine.listener(thread.screen_port?, &pids))
        };
        for thread in &threads {
            let pid = by_port(thread);
            shown.extend(
                free.extract_if(.., |screen| Some(screen.process.id.pid) == pid)
                    .next()
                    .map(|screen| (thread.id.clone(), screen)),
            );
        }
        // The port is stale once another screen has resumed a thread that was still loaded.
        for by_id in [true, false] {
            for thread in threads.iter().filter(|thread| !shown.contains_key(&thread.id)).collect::<Vec<_>>() {
                let cwd = verdict::cwd(thread);
                let unasked = thread.described.is_none();
                let fits = |screen: &mut &Program| match by_id {
                    true => screen.has("resume") && screen.has(&thread.id),
                    false => (unasked || screen.has("resume")) && (cwd.is_none() || screen.folder(look) == cwd),
                };
                shown.extend(free.extract_if(.., fits).next().map(|screen| (thread.id.clone(), screen)));
            }
        }
        for thread in threads {
            let screen = shown.get(&thread.id).map(|screen| screen.process.clone());
            thread.is_dirty |= screen != thread.screen;
            thread.screen = screen;
        }
    }

    fn publish(&mut self, look: &mut Look) {
        let dirty_roots: BTreeSet<String> = self
            .threads
            .values()
            .filter(|thread| thread.is_dirty)
            .map(|thread| thread.root.clone().unwrap_or(thread.id.clone()))
            .collect();
        for id in dirty_roots {
            let Some(mut thread) = self.threads.remove(&id) else { continue };
            let subagents: Vec<&Thread> =
                self.threads.values().filter(|other| other.root.as_ref() == Some(&id)).collect();
            let holder = self.programs.iter().find(|program| program.process.id == thread.holder.id);
            let has_screens = holder.is_some_and(|holder| holder.is_screen() || holder.is_daemon());
            // A thread that the daemon holds for an editor has no port, and is loaded for as long as that editor wants it.
            let for_other_client = thread
                .described
                .as_ref()
                .is_some_and(|described| described["originator"] != "codex-tui" && thread.screen_port.is_none());
            let is_ephemeral = thread.described.as_ref().is_some_and(|described| described["ephemeral"] == true);
            let is_live = thread.screen.is_some()
                || !has_screens
                || for_other_client
                || thread.is_active()
                || subagents.iter().any(|subagent| subagent.is_active());
            // Before its rollout exists, a subagent looks like a session of its own.
            let may_be_subagent = thread.root.is_none()
                && self.threads.values().any(|other| other.holder.id == thread.holder.id && other.is_active());
            let opening =
                (!is_live || may_be_subagent) && look.is_settling(thread.loaded_at, OPENING, &mut thread.follow_up);
            if !is_live || opening || is_ephemeral {
                thread.sighting = None;
            } else {
                let folder = thread
                    .screen
                    .as_ref()
                    .and_then(|screen| self.programs.iter().find(|program| program.process.id == screen.id))
                    .or(holder);
                verdict::publish(&mut thread, &subagents, folder, look);
            }
            self.threads.insert(id, thread);
        }
        for thread in self.threads.values_mut() {
            thread.is_dirty = false;
            thread.sighting.take_if(|_| thread.root.as_ref().is_some_and(|root| *root != thread.id));
            thread.follow_up.set_alarm(look);
        }
    }
}

fn hear_news(daemon: &mut Daemon, held: &mut [&mut Thread]) {
    for news in daemon.take_news() {
        let params = &news["params"];
        let id = params.some_text("threadId").or(params["thread"].some_text("id"));
        let Some(thread) = held.iter_mut().find(|thread| Some(&thread.id) == id.as_ref()) else { continue };
        thread.is_dirty = true;
        match (news.text("method"), &mut thread.described) {
            ("thread/status/changed", Some(described)) => described["status"] = params["status"].clone(),
            ("serverRequest/resolved", _) => {
                thread.requests.retain(|(_, request, _)| request["id"] != params["requestId"])
            }
            _ if news["id"].is_null() => thread.is_description_stale = true,
            _ => note_request(daemon, thread, news),
        }
    }
}

fn note_request(daemon: &mut Daemon, thread: &mut Thread, request: Value) {
    let key = request_key(&request);
    if thread.requests.iter().any(|(known, ..)| *known == key) {
        return;
    }
    // The diff is not in the request, but in the turn's item.
    let turns = (request["method"] == requests::FILE_CHANGE).then(|| {
        daemon.call("thread/turns/list", json!({"threadId": thread.id, "limit": 1, "itemsView": "full"})).ok()
    });
    let turns = turns.flatten().unwrap_or_default();
    let item = turns["data"][0].items("items").iter().find(|item| item["id"] == request["params"]["itemId"]);
    let ask = requests::ask(&request, item.unwrap_or(&Value::Null), &verdict::cwd(thread).unwrap_or_default());
    thread.requests.extend(ask.map(|ask| (key, request, ask)));
}

fn describe(daemon: &mut Daemon, thread: &mut Thread) {
    if thread.is_description_stale {
        let Ok(mut read) = daemon.call("thread/read", json!({"threadId": thread.id})) else { return };
        let described = read["thread"].take();
        thread.is_description_stale = described["status"]["type"] == "notLoaded";
        thread.root = described.some_text("sessionId").or(thread.root.take());
        thread.described = Some(described);
        thread.is_subscribed |= thread.is_subagent() && thread.is_active() && thread.flags().is_empty();
    }
    if thread.screen_port.is_none() && !thread.is_subagent() {
        // Without the server's name, this call would start the person's MCP servers.
        let params = json!({"threadId": thread.id, "serverName": "codex_tui", "detail": "toolsAndAuthOnly"});
        let servers = daemon.call("mcpServerStatus/list", params).unwrap_or_default();
        thread.screen_port =
            servers["data"][0].text("httpOrigin").rsplit_once(':').and_then(|(_, port)| port.parse().ok());
    }
    if thread.flags().is_empty() {
        thread.requests.clear();
    } else if (!thread.is_subscribed || thread.requests.is_empty()) && daemon.subscribe(&thread.id).is_ok() {
        thread.is_subscribed = true;
        let replayed = daemon.wait_for(Duration::from_millis(150), |message| {
            !message["id"].is_null() && message["params"]["threadId"] == thread.id
        });
        let earlier = std::mem::take(&mut thread.requests);
        replayed.into_iter().for_each(|request| note_request(daemon, thread, request));
        thread.requests = if thread.requests.is_empty() { earlier } else { std::mem::take(&mut thread.requests) };
    }
}

/// Where the system cannot say which files a process has open.
fn rollout_on_disk(thread: &Thread) -> Option<PathBuf> {
    let written = (!turnminder_os::EXACT_START && thread.conversation.is_none())
        .then(|| files::transcripts_since(&thread.home.join("sessions"), 3, thread.loaded_at));
    written?.into_iter().filter(|path| files::stem(path).contains(&thread.id)).max()
}

/// Codex restores the shell's state in a long script that ends with `exec '<shell>' -c '<command>'`.
fn without_prelude(script: String) -> String {
    let last = script.split_once("\nexec '").filter(|(prelude, _)| prelude.contains("shell_snapshots"));
    last.and_then(|(_, rest)| shlex::split(&format!("'{rest}"))?.pop()).unwrap_or(script)
}
