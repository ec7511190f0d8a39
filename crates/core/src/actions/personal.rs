//! The actions that are the person's alone: marks, pausing, focus, settings and connecting.

use anyhow::{Result, bail};
use turnminder_rules::action::{Done, Target};
use turnminder_rules::fleet::helper_id;
use turnminder_rules::time::{parse_length, show_duration};
use turnminder_rules::{Action, Reply, Status};
use turnminder_runtimes::{RUNTIMES, Runtime, named};

use super::{Act, Found};
use crate::{focus, settings};

impl Act<'_> {
    pub(super) fn personal(&self, action: Action) -> Result<Reply> {
        self.caller.must_be_person("do that")?;
        let core = self.core;
        match action {
            Action::Focus { agent } => self.focus(&agent),
            Action::Seen { agent } => {
                let id = self.id_of(&agent)?;
                core.apply(|team, now| team.desk.seen.insert(id, now)).map(|_| Reply::done("Seen."))
            }
            Action::Dismiss { agent } => {
                let id = self.id_of(&agent)?;
                core.apply(|team, _| team.desk.fallen.retain(|fallen| fallen.id != id))
                    .map(|()| Reply::done("Dismissed."))
            }
            Action::Mute { agent, muted } => {
                let id = self.id_of(&agent)?;
                core.apply(|team, _| if muted { team.desk.muted.insert(id) } else { team.desk.muted.remove(&id) })?;
                Ok(Reply::done(if muted { "Muted." } else { "No longer muted." }))
            }
            Action::Pause { length: typed } => {
                let pause = typed.as_deref().map(parse_length).transpose()?.filter(|pause| !pause.is_zero());
                core.apply(|team, now| team.desk.paused_until = pause.map(|pause| now + pause))?;
                Ok(Reply::done(pause.map_or("Notifications are on.".into(), |pause| {
                    format!("Notifications are paused for {}.", show_duration(pause))
                })))
            }
            Action::Set { key, value } => {
                settings::set(core.places(), &key, value.as_deref())?;
                Ok(Reply::Settings(settings::view(core.places())))
            }
            Action::Connect { runtime } => self.connect(runtime.as_deref()),
            Action::Disconnect { runtime } => self.disconnect(runtime.as_deref()),
            _ => bail!("that action cannot be carried out here"),
        }
    }

    /// An id needs no look at the fleet.
    fn id_of(&self, target: &Target) -> Result<String> {
        if target.0.split_once(':').is_some_and(|(runtime, _)| named(runtime).is_ok()) {
            return Ok(target.0.clone());
        }
        Ok(match self.find(target)? {
            Found::Helper(helper) => helper_id(helper.number),
            Found::Peer(agent, _) => agent.id,
        })
    }

    fn focus(&self, target: &Target) -> Result<Reply> {
        let (label, resume) = match self.find(target)? {
            Found::Peer(agent, _) if agent.status == Status::Live => {
                let place = focus::go_to(agent.pid.unwrap_or_default(), &agent.name);
                let message = place.as_ref().map_or(format!("Went to {}.", agent.label()), |place| {
                    format!("{} is {place}. Its window cannot be raised from here.", agent.label())
                });
                return Ok(Reply::Done(Done { message, place, ..Done::default() }));
            }
            Found::Peer(agent, _) => (agent.label(), agent.resume),
            Found::Helper(helper) if helper.keeper.is_some() => {
                bail!("{} has no terminal; it runs under turnminder, and `show` has its state", helper.label())
            }
            Found::Helper(helper) => (helper.label(), self.resume_command(&helper)),
        };
        let Some(resume) = resume else { bail!("nothing is running in {label}") };
        Ok(Reply::Done(Done {
            message: format!("{label} is not running. Resume it with: {resume}"),
            resume: Some(resume),
            ..Done::default()
        }))
    }

    fn connect(&self, only: Option<&str>) -> Result<Reply> {
        let site = self.core.shell_site();
        turnminder_os::make_private_folder(&site.exchange)?;
        report(only, |runtime| {
            let about = runtime.about();
            if !about.own_home(&site).exists() && self.core.launch(about).is_err() {
                return Ok(("is not installed, and was left out".into(), Vec::new()));
            }
            let changed = runtime.connect(&site)?;
            let words = format!(
                "now has {}. Sessions that are running get it when they next start or reload",
                about.connect_adds
            );
            Ok((if changed.is_empty() { "was connected already".into() } else { words }, changed))
        })
    }

    fn disconnect(&self, only: Option<&str>) -> Result<Reply> {
        let site = self.core.shell_site();
        report(only, |runtime| {
            let changed = runtime.disconnect(&site)?;
            Ok((if changed.is_empty() { "was not connected" } else { "is disconnected" }.into(), changed))
        })
    }
}

/// Goes through the runtimes, and says what was changed for each. A failure for one does not hold up the others.
fn report(
    only: Option<&str>,
    change: impl Fn(&dyn Runtime) -> Result<(String, Vec<std::path::PathBuf>)>,
) -> Result<Reply> {
    let runtimes = only.map_or(Ok(RUNTIMES.to_vec()), |name| named(name).map(|runtime| vec![runtime]))?;
    let (mut lines, mut files, mut has_failed) = (Vec::new(), Vec::new(), false);
    for runtime in runtimes {
        let outcome = change(runtime);
        has_failed |= outcome.is_err();
        let (words, changed) = outcome.unwrap_or_else(|error| (format!("was left as it is: {error:#}"), Vec::new()));
        lines.push(format!("{} {words}.", runtime.about().title));
        lines.extend(changed.iter().map(|path| format!("  {}", path.display())));
        files.extend(changed.iter().map(|path| path.display().to_string()));
    }
    if has_failed {
        bail!("{}", lines.join("\n"));
    }
    Ok(Reply::Done(Done { message: lines.join("\n"), files: Some(files), ..Done::default() }))
}
