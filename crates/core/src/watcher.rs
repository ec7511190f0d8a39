//! Keeps the fleet current: events wake it, deadlines wake it, and a slow sweep repairs what events missed.

mod minding;
mod on_notice;
pub(crate) mod recorder;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Result;
use turnminder_os::ExitWatch;
use turnminder_rules::team::Team;
use turnminder_rules::time::{Alarm, Nap};
use turnminder_rules::{Clock, Fleet, Settings, Time, delta};
use turnminder_runtimes::RUNTIMES;
use turnminder_runtimes::look::{Changes, Ring, Wants};

use self::on_notice::OnNotice;
use self::recorder::Recorder;
use crate::folders::{Folders, Stirred};
use crate::survey::Survey;
use crate::{Core, reconcile, settings};

const SWEEP: Duration = Duration::from_secs(5);
/// Stands in for file events where the system refuses them.
const DEAF_SWEEP: Duration = Duration::from_millis(500);
/// A change after a quiet spell is shown at once. In a stream of them, passes are this far apart.
const PACE: Duration = Duration::from_millis(50);
/// How many passes may come back to back before [`PACE`] applies.
const BURST: u32 = 6;
/// The wall clock has run this far ahead of the one that stops in a suspend.
const NAP: Duration = Duration::from_secs(5);

/// What a front end is shown whenever any of it changes.
#[derive(Clone, Default)]
pub struct View {
    pub fleet: Arc<Fleet>,
    pub settings: Arc<Settings>,
    naps: Vec<Nap>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// This machine and the `hosts`, with `on_notice`.
    Everywhere,
    /// This machine alone, for another one that is watching it.
    ThisMachine,
}

/// Stops the watcher when it is dropped.
pub struct Watching {
    sender: Sender<Wake>,
    thread: Option<JoinHandle<()>>,
}

enum Wake {
    Files(Stirred),
    Exit(u32),
    /// A runtime, a host or `on_notice` has news.
    Ring,
    Stop,
}

struct Watcher {
    core: Core,
    scope: Scope,
    survey: Survey,
    folders: Folders,
    exits: ExitWatch,
    ring: Ring,
    recorder: Recorder,
    on_notice: OnNotice,
    team: Team,
    store_problems: Vec<String>,
    settings_problems: Vec<String>,
    view: View,
    has_shown: bool,
    /// Both clocks at the last pass.
    last_pass: (Instant, Time),
}

impl View {
    pub fn clock(&self) -> Clock {
        Clock { now: turnminder_os::now(), naps: self.naps.clone() }
    }
}

/// Calls `show` from a thread of its own, first with the fleet as it is and then on each change.
pub fn watch(core: &Core, scope: Scope, show: impl FnMut(&View) + Send + 'static) -> Result<Watching> {
    let (sender, wakes) = channel();
    let send = |wake: fn(u32) -> Wake| {
        let sender = sender.clone();
        move |pid| sender.send(wake(pid)).unwrap_or_default()
    };
    let (files, ring) = (sender.clone(), send(|_| Wake::Ring));
    let ring: Ring = Arc::new(move || ring(0));
    let watcher = Watcher {
        core: core.clone(),
        scope,
        survey: Survey::new(&RUNTIMES),
        folders: Folders::new(move |stirred| files.send(Wake::Files(stirred)).unwrap_or_default()),
        exits: ExitWatch::new(send(Wake::Exit))?,
        recorder: Recorder::new(),
        on_notice: OnNotice::new(core, ring.clone()),
        ring,
        team: Team::default(),
        store_problems: Vec::new(),
        settings_problems: Vec::new(),
        view: View::default(),
        has_shown: false,
        last_pass: (Instant::now(), turnminder_os::now()),
    };
    let thread = std::thread::Builder::new().name("watcher".into()).spawn(move || watcher.run(&wakes, show))?;
    Ok(Watching { sender, thread: Some(thread) })
}

impl Drop for Watching {
    fn drop(&mut self) {
        let _ = self.sender.send(Wake::Stop);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Watcher {
    fn run(mut self, wakes: &Receiver<Wake>, mut show: impl FnMut(&View)) {
        let _ = turnminder_os::make_private_folder(&self.core.places().bell_folder());
        let (mut changes, mut next_sweep, mut paced_until) = (Changes::default(), Instant::now(), Instant::now());
        loop {
            changes.sweep |= Instant::now() >= next_sweep;
            let was_sweep = changes.sweep;
            let alarm = self.pass(&mut changes, &mut show);
            let now = Instant::now();
            if was_sweep {
                next_sweep = now + if self.folders.is_deaf() { DEAF_SWEEP } else { SWEEP };
            }
            paced_until = paced_until.max(now) + PACE;
            std::thread::sleep(paced_until.saturating_duration_since(now).saturating_sub(PACE * BURST));
            let deadline = alarm.0.map_or(next_sweep, |after| next_sweep.min(now + after));
            if !self.gather(wakes, deadline, &mut changes) {
                return self.recorder.stop(&self.core);
            }
        }
    }

    /// Waits for the first thing that matters, and takes whatever else has come. Returns false to stop.
    fn gather(&mut self, wakes: &Receiver<Wake>, deadline: Instant, changes: &mut Changes) -> bool {
        let mut is_due = !changes.paths.is_empty() || !changes.exits.is_empty();
        loop {
            let patience = if is_due { Duration::ZERO } else { deadline.saturating_duration_since(Instant::now()) };
            match wakes.recv_timeout(patience) {
                Ok(Wake::Files(Stirred::Paths(paths))) => {
                    for path in paths {
                        if !changes.paths.contains(&path) && self.folders.concerns(&path) {
                            changes.paths.push(path);
                        }
                    }
                    is_due |= !changes.paths.is_empty();
                    changes.sweep |= changes.paths.len() > 500;
                }
                Ok(Wake::Files(Stirred::Overflow)) => (changes.sweep, is_due) = (true, true),
                Ok(Wake::Exit(pid)) => {
                    changes.exits.push(pid);
                    is_due = true;
                }
                Ok(Wake::Ring) => is_due = true,
                Err(RecvTimeoutError::Timeout) => return true,
                Ok(Wake::Stop) | Err(RecvTimeoutError::Disconnected) => return false,
            }
        }
    }

    /// Leaves in `changes` what must be looked at again at once.
    fn pass(&mut self, changes: &mut Changes, show: &mut impl FnMut(&View)) -> Alarm {
        let mut current = std::mem::take(changes);
        current.sweep |= self.notice_nap();
        let config = self.core.places().config.clone();
        let own_folders = [
            config.parent().map(Path::to_owned),
            crate::places::resolved(&config).parent().map(Path::to_owned),
            Some(self.core.places().bell_folder()),
        ];
        let own_folders: Vec<PathBuf> = own_folders.into_iter().flatten().collect();
        let own_changed = current.sweep
            || current
                .paths
                .iter()
                .any(|path| own_folders.iter().any(|folder| path.starts_with(folder) || folder.starts_with(path)));
        let mut is_new = own_changed && self.reload_settings();
        if own_changed || reconcile::processes(&self.team).any(|process| current.exits.contains(&process.pid)) {
            self.reload_team();
        }
        let (mut wants, gone) = self.survey.look(&self.core, &current, Some(self.ring.clone()));
        wants.folders.extend(own_folders);
        wants.exits.extend(reconcile::processes(&self.team));
        self.listen(&wants, current.sweep, changes);
        let mut alarm = wants.alarm;
        self.mind_team(&gone, &mut alarm);

        let clock = self.view.clock();
        let mut fleet = self.survey.fleet(&self.team, &self.view.settings, &clock, &mut alarm);
        fleet.problems = [&self.settings_problems, &self.store_problems]
            .into_iter()
            .flatten()
            .cloned()
            .chain(self.on_notice.problem())
            .collect();
        if self.scope == Scope::Everywhere {
            self.core.0.hosts.add_to(&mut fleet);
        }
        is_new |= !std::mem::replace(&mut self.has_shown, true) || !delta::is_unchanged(&self.view.fleet, &fleet);
        if is_new {
            self.view.fleet = Arc::new(fleet);
            show(&self.view);
            if self.scope == Scope::Everywhere {
                self.on_notice.show(&self.view);
            }
        }
        if is_new || current.sweep {
            self.recorder.record(&self.core, &self.view.fleet, clock.now);
        }
        alarm
    }

    /// Notes a suspend or a jump of the clock, so that no deadline counts it.
    fn notice_nap(&mut self) -> bool {
        let (awake, wall) = std::mem::replace(&mut self.last_pass, (Instant::now(), turnminder_os::now()));
        let nap = Nap { from: wall + awake.elapsed(), to: self.last_pass.1 };
        let has_napped = nap.to - nap.from >= NAP;
        if has_napped {
            self.view.naps.push(nap);
            self.recorder.nap(&self.core, nap);
            let _ = self.core.apply(|team, _| {
                let is_known = team.desk.naps.iter().any(|known| known.from < nap.to && nap.from < known.to);
                team.desk.naps.extend((!is_known).then_some(nap));
            });
        }
        if has_napped || nap.from - nap.to >= NAP {
            self.survey.forget_rows();
        }
        has_napped
    }

    fn reload_settings(&mut self) -> bool {
        let (settings, problems) = settings::load(self.core.places());
        self.settings_problems = problems;
        let is_new = settings != *self.view.settings;
        if is_new {
            if self.scope == Scope::Everywhere {
                self.core.0.hosts.keep(&settings.hosts, Some(&self.ring));
            }
            self.view.settings = Arc::new(settings);
            self.survey.forget_rows();
        }
        is_new
    }

    fn reload_team(&mut self) {
        let (team, problems) = self.core.team_and_problems();
        if team.desk.muted != self.team.desk.muted {
            self.survey.forget_rows();
        }
        let editors = |team: &Team| {
            team.helpers.values().map(|helper| (helper.number, helper.live.edited.clone())).collect::<Vec<_>>()
        };
        if editors(&team) != editors(&self.team) {
            self.survey.forget_rows();
        }
        if problems.is_empty() {
            self.view.naps.clone_from(&team.desk.naps);
        }
        (self.team, self.store_problems) = (team, problems);
    }

    fn listen(&mut self, wants: &Wants, is_sweep: bool, missed: &mut Changes) {
        missed.paths.extend(wants.folders.iter().filter(|folder| self.folders.want(folder)).cloned());
        let mut exited: Vec<u32> =
            wants.exits.iter().filter(|&&process| !self.exits.watch(process)).map(|process| process.pid).collect();
        // With the store out of reach, a dead keeper stays in the team, and must not keep us spinning.
        exited.retain(|&pid| reconcile::processes(&self.team).all(|process| process.pid != pid));
        missed.exits = exited;
        if is_sweep {
            self.folders.want_only(&wants.folders);
            let wanted: HashSet<_> = wants.exits.iter().collect();
            self.exits.retain(|process| wanted.contains(process));
        }
    }
}
