//! Checks everything that turnminder depends on, and names the remedy for each problem.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use turnminder_runtimes::{RUNTIMES, Runtime};

use crate::folders::Folders;
use crate::{Core, keeper, store};

#[derive(Debug, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub verdict: Verdict,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Ok,
    /// Something is missing that the person may not want.
    Note,
    Problem,
}

impl Check {
    pub fn ok(name: &str, detail: impl Into<String>) -> Check {
        Check { name: name.into(), verdict: Verdict::Ok, detail: detail.into(), remedy: None }
    }

    pub fn note(name: &str, detail: impl Into<String>, remedy: impl Into<String>) -> Check {
        Check { verdict: Verdict::Note, remedy: Some(remedy.into()), ..Check::ok(name, detail) }
    }

    pub fn problem(name: &str, detail: impl Into<String>, remedy: impl Into<String>) -> Check {
        Check { verdict: Verdict::Problem, ..Check::note(name, detail, remedy) }
    }
}

pub fn checks(core: &Core) -> Vec<Check> {
    core.0.hosts.keep(&core.settings().hosts, None);
    let mut checks: Vec<Check> = std::thread::scope(|scope| {
        let threads = RUNTIMES.map(|runtime| scope.spawn(move || check_runtime(core, runtime)));
        threads.into_iter().filter_map(|thread| thread.join().ok()).flatten().collect()
    });
    checks.push(match version_of(&mut Command::new("git")) {
        Some(version) if numbers(&version) >= vec![2, 38] => Check::ok("git", version),
        found => Check::problem(
            "git",
            found.unwrap_or("not installed".into()),
            "worktrees need git 2.38 or later; install it",
        ),
    });
    checks.extend(check_desktop(core));
    checks.push(check_watches(core));
    checks.push(match core.read(store::Store::check) {
        Ok(()) => Check::ok("store", core.places().store().display().to_string()),
        Err(error) => Check::problem(
            "store",
            format!("{error:#}"),
            "mend the cause, or move the file away to start with an empty one",
        ),
    });
    let kept = store::kept_aside(core.places()).into_iter();
    checks.extend(kept.map(|folder| {
        Check::note(
            "store",
            format!("a damaged one is in {}", folder.display()),
            "delete that folder once you need nothing from it",
        )
    }));
    let problems = core.settings_problems();
    checks.extend(problems.is_empty().then(|| Check::ok("settings", core.places().config.display().to_string())));
    checks.extend(
        problems
            .into_iter()
            .map(|problem| Check::problem("settings", problem, "correct it; `turnminder config` lists the settings")),
    );
    checks.extend(core.0.hosts.check().into_iter().map(|(host, health)| match health {
        Ok(version) => Check::ok(&host, format!("turnminder {version}")),
        Err(cause) => {
            Check::problem(&host, cause, format!("make `ssh -o BatchMode=yes {host} turnminder --version` work"))
        }
    }));
    checks.push(Check::ok("log", core.places().log().display().to_string()));
    checks
}

fn check_runtime(core: &Core, runtime: &dyn Runtime) -> Vec<Check> {
    let (about, name) = (runtime.about(), runtime.about().name);
    let Ok(launch) = core.launch(about) else {
        return vec![Check::note(name, "not on your PATH", format!("install {} to use it for helpers", about.title))];
    };
    let version = version_of(Command::new(&launch.program).env("PATH", &launch.path));
    let detail = format!(
        "{} {}, with its home in {}",
        launch.program.display(),
        version.as_deref().unwrap_or("does not run"),
        launch.home.display()
    );
    let program = match version.map(|version| numbers(&version).cmp(&numbers(about.tested_version))) {
        None => return vec![Check::problem(name, detail, format!("reinstall {}", about.title))],
        Some(std::cmp::Ordering::Equal) => Check::ok(name, detail),
        Some(std::cmp::Ordering::Greater) => Check::note(
            name,
            detail,
            format!(
                "this is newer than {}, which turnminder was tested with; if a state looks wrong, upgrade turnminder",
                about.tested_version
            ),
        ),
        Some(std::cmp::Ordering::Less) => Check::note(
            name,
            detail,
            format!("upgrade it to {}, which turnminder was tested with", about.tested_version),
        ),
    };
    let sign_in = match keeper::offers(core, runtime) {
        Ok(offers) if offers.signed_in => Check::ok(name, "signed in"),
        Ok(_) => Check::problem(name, "signed out", about.sign_in_hint),
        Err(error) => Check::problem(name, format!("{error:#}"), format!("run `{name}` in a terminal to see why")),
    };
    let connection = match runtime.is_connected(core.site()) {
        true => Check::ok(name, "connected"),
        false => Check::note(name, "not connected", format!("`turnminder connect {name}` adds {}", about.connect_adds)),
    };
    vec![program, sign_in, connection]
}

/// The tray program knows the desktop, which this one has no libraries for.
fn check_desktop(core: &Core) -> Vec<Check> {
    let program = core.places().tray_program();
    let output = turnminder_os::output_within(Command::new(&program).arg("--doctor"), b"", Duration::from_secs(10));
    let cause = output
        .as_ref()
        .map_or_else(ToString::to_string, |output| String::from_utf8_lossy(&output.stderr).trim().to_owned());
    let missing = || {
        vec![Check::note(
            "desktop",
            format!("{} does not run: {cause}", program.display()),
            "install the whole package for the tray and the window",
        )]
    };
    output.ok().and_then(|output| serde_json::from_slice(&output.stdout).ok()).unwrap_or_else(missing)
}

fn check_watches(core: &Core) -> Check {
    let mut folders = Folders::new(|_| {});
    folders.want(&core.places().home);
    let limit = |name: &str| {
        Some(format!(
            ", {name} is {}",
            std::fs::read_to_string(Path::new("/proc/sys/fs/inotify").join(name)).ok()?.trim()
        ))
    };
    let limits: String = ["max_user_instances", "max_user_watches"].into_iter().filter_map(limit).collect();
    match folders.is_deaf() {
        false => Check::ok("file watching", format!("works{limits}")),
        true => Check::problem(
            "file watching",
            format!("refused, so turnminder polls{limits}"),
            "raise fs.inotify.max_user_instances and max_user_watches with sysctl",
        ),
    }
}

fn version_of(command: &mut Command) -> Option<String> {
    let output = turnminder_os::output_within(command.arg("--version"), b"", Duration::from_secs(20)).ok()?;
    String::from_utf8_lossy(&output.stdout).split_whitespace().find(|word| numbers(word).len() > 1).map(String::from)
}

fn numbers(version: &str) -> Vec<u32> {
    version.split(['.', '-']).map_while(|part| part.parse().ok()).collect()
}
