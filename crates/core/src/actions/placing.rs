//! Where a new helper works: in a worktree of its own, in the project, or in another checkout.

use std::path::Path;

use anyhow::{Context, Result, bail};
use turnminder_rules::action::Dispatch;
use turnminder_rules::fleet::Access;
use turnminder_rules::team::Helper;
use turnminder_rules::{Settings, text};

use super::Act;
use crate::git::Git;
use crate::places::resolved;
use crate::{survey, worktree};

impl Act<'_> {
    /// Sets the helper's folder and plans its worktree. Returns what the dispatcher should know of that.
    pub(super) fn choose_folder(
        &self,
        helper: &mut Helper,
        order: &Dispatch,
        settings: &Settings,
    ) -> Result<Vec<String>> {
        let is_set = |flag: Option<bool>| flag == Some(true);
        let folder = self.folder(order.project.clone())?;
        let lead = self.team.helpers.values().find(|lead| lead.worktree.is_some() && folder.starts_with(&lead.cwd));
        let top = lead.map_or(helper.project.clone(), |lead| lead.cwd.clone());
        let in_place = is_set(order.here) || order.checkout.is_some();
        if usize::from(is_set(order.here)) + usize::from(order.checkout.is_some()) + usize::from(is_set(order.worktree))
            > 1
        {
            bail!("choose one of --worktree, --here and --checkout");
        }
        if in_place && is_set(order.with_changes) {
            bail!("--with-changes is for a worktree; an existing folder has its changes already");
        }
        helper.cwd = order.checkout.clone().map_or(Ok(top.clone()), |checkout| self.checkout(&checkout, &top))?;
        // Otherwise a helper could have another edit, unasked, wherever it likes.
        let own = self.caller.party.number().and_then(|number| self.team.helpers.get(&number));
        if let Some(own) = own.filter(|own| own.access != Access::Full && !helper.cwd.starts_with(&own.cwd)) {
            bail!("you can only dispatch within your own folder, {}", own.cwd.display());
        }
        if in_place || (!top.join(".git").exists() && lead.is_none() && !is_set(order.worktree)) {
            return Ok(Vec::new());
        }
        let origin = match lead {
            Some(lead) => {
                if own.is_some_and(|own| own.number == lead.number) {
                    worktree::commit_work(lead)?;
                }
                lead.worktree
                    .as_ref()
                    .and_then(|worktree| worktree.own.clone())
                    .context("that worktree is still being made")?
            }
            None => Git::found_from(&top)
                .repository()
                .with_context(|| format!("{} is not a git checkout; use --here", top.display()))?,
        };
        let plain: String = helper
            .name
            .to_lowercase()
            .chars()
            .map(|letter| if letter.is_ascii_alphanumeric() { letter } else { ' ' })
            .take(30)
            .collect();
        let label = plain.split_whitespace().chain([&helper.token[..6]]).collect::<Vec<_>>().join("-");
        let (mut plan, left_behind) = worktree::plan(origin, &label, is_set(order.with_changes))?;
        let project = settings.projects.get(&helper.project).cloned().unwrap_or_default();
        (plan.copy, plan.setup) = (project.copy, project.setup);
        let mut notes = Vec::new();
        if plan.setup.take_if(|_| lead.iter().chain(&own).any(|writer| writer.access != Access::Full)).is_some() {
            notes.push("The project's setup was not run, since it could run what a helper wrote.".into());
        }
        if !left_behind.is_empty() {
            notes.push(format!(
                "These uncommitted files stay behind (--with-changes brings them): {}",
                text::list(&left_behind, 20)
            ));
        }
        (helper.cwd, helper.worktree) = (resolved(&self.core.places().worktrees()).join(label), Some(plan));
        Ok(notes)
    }

    fn checkout(&self, named: &Path, top: &Path) -> Result<std::path::PathBuf> {
        let folder = self.folder(Some(named.to_owned()))?;
        let common = |folder: &Path| {
            Git::found_from(folder).line(&["rev-parse", "--path-format=absolute", "--git-common-dir"]).ok()
        };
        let is_checkout = folder.join(".git").exists() && survey::place_of(&folder).project == folder;
        if !is_checkout || !(folder.starts_with(top) || (common(top).is_some() && common(&folder) == common(top))) {
            bail!(
                "{} is not a git checkout inside {}, nor a worktree of it; use --here for the project's own folder",
                folder.display(),
                top.display()
            );
        }
        Ok(folder)
    }
}
