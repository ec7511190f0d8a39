//! Packs a worktree away: its work under a ref, and its folder to the trash.

use anyhow::{Context, Result};
use turnminder_rules::team::{Helper, Worktree};

use super::take::{Merged, merge};
use super::{Work, diff, latest_ref, tip, untaken_from, worktree_of};
use crate::git::Git;

/// The files with work that the branch does not have.
pub fn unsaved(helper: &Helper) -> Result<Vec<String>> {
    let worktree = worktree_of(helper)?;
    let (git, work) = (Git::of(&worktree.origin).with_identity(), Work::of(helper)?);
    let mut files: Vec<String> = diff::numbers(&git, &untaken_from(worktree, &work.commit), &work.commit)?
        .into_iter()
        .map(|file| file.path)
        .collect();
    // The same changes may have reached the branch another way, such as a squash.
    let has_them = |tip: String| matches!(merge(&git, worktree, &tip, &work.commit), Ok(Merged::Tree(tree)) if git.tree(&tip).is_ok_and(|own| own == tree));
    if !files.is_empty() && tip(worktree).is_some_and(has_them) {
        files.clear();
    }
    Ok(files.into_iter().chain(work.nested).collect())
}

/// Saves all of the work under a ref that is never overwritten, and returns its name.
pub fn save(helper: &Helper) -> Result<String> {
    let worktree = worktree_of(helper)?;
    let (git, work) = (Git::of(&worktree.origin), Work::of(helper)?);
    let first = worktree.branch.replacen("turnminder/", &format!("refs/turnminder/saved/{}-", helper.number), 1);
    let names = std::iter::once(first.clone()).chain((2..).map(|count| format!("{first}-{count}")));
    let name = names.into_iter().find(|name| git.commit(name).is_none()).unwrap_or(first.clone());
    git.line(&["update-ref", &name, &work.commit, ""])
        .context("its work could not be saved, so nothing was removed")?;
    Ok(name)
}

/// Moves a finished helper's worktree to the trash. Returns why it stays, if it does.
pub fn remove(helper: &Helper) -> Option<String> {
    let (worktree, saved) = (helper.worktree.as_ref()?, helper.saved.as_ref()?);
    if helper.cwd.exists() {
        let git = Git::of(&worktree.origin);
        match Work::of(helper) {
            Ok(work) if !work.nested.is_empty() => {
                return Some(format!("it has work inside {}", work.nested.join(", ")));
            }
            Ok(work) if git.tree(&work.commit).ok() == git.tree(saved).ok() => {}
            _ => return Some("it has changed since its work was saved".into()),
        }
        if let Err(error) = trash::delete(&helper.cwd) {
            return Some(format!("it cannot be moved to the trash ({error})"));
        }
    }
    forget(worktree, helper, saved);
    None
}

fn forget(worktree: &Worktree, helper: &Helper, saved: &str) {
    let git = Git::of(&worktree.origin);
    // The folder is gone by now, so this only deletes git's record of it.
    git.succeeds(&["worktree", "remove", "--force", &helper.cwd.to_string_lossy()]);
    git.succeeds(&["update-ref", "-d", &latest_ref(worktree)]);
    // The helper may have left the branch, and so left commits on it that the saved ref lacks.
    if git.is_ancestor(&format!("refs/heads/{}", worktree.branch), saved) {
        git.succeeds(&["branch", "--quiet", "-D", &worktree.branch]);
    }
}
