//! A helper's worktree: making it, looking at its work, taking that, and packing it away.

mod diff;
mod finish;
mod snapshot;
mod take;

use std::path::Path;

use anyhow::{Context, Result, bail};
use turnminder_rules::team::{Helper, Repository, Snapshot, Worktree};

pub use self::diff::diff;
pub use self::finish::{remove, save, unsaved};
use self::snapshot::Work;
pub use self::snapshot::commit_work;
pub use self::take::{Taken, send_back, take};
use crate::git::Git;

/// Decides where a new worktree starts. Also returns the uncommitted files that stay behind.
pub fn plan(origin: Repository, label: &str, with_changes: bool) -> Result<(Worktree, Vec<String>)> {
    let git = Git::of(&origin);
    let Some(mut base) = git.commit("HEAD") else {
        bail!(
            "{} has no commits to cut a worktree from; commit something first, or use --here",
            origin.work_tree.display()
        );
    };
    let mut left_behind = git.uncommitted()?;
    if with_changes && !left_behind.is_empty() {
        let carried = Work::in_checkout(&origin, &[], "Uncommitted changes at dispatch")?;
        (base, left_behind) = (carried.commit, carried.nested);
    }
    let (origin_branch, branch) = (git.branch(), format!("turnminder/{label}"));
    Ok((Worktree { origin, origin_branch, base, branch, ..Worktree::default() }, left_behind))
}

/// Checks the worktree out and copies the project's ignored files in. It starts afresh after a keeper died in it.
pub fn make(worktree: &Worktree, folder: &Path) -> Result<Repository> {
    undo(worktree, folder);
    let origin = Git::of(&worktree.origin);
    folder.parent().map(turnminder_os::make_private_folder).transpose()?;
    origin.line(&[
        "worktree",
        "add",
        "--quiet",
        "--no-track",
        "-b",
        &worktree.branch,
        &folder.to_string_lossy(),
        &worktree.base,
    ])?;
    if !worktree.copy.is_empty() {
        let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--"];
        for name in
            origin.names(&list.into_iter().chain(worktree.copy.iter().map(String::as_str)).collect::<Vec<_>>())?
        {
            let (from, to) = (worktree.origin.work_tree.join(&name), folder.join(&name));
            let copy = || to.parent().map(std::fs::create_dir_all).transpose().and_then(|_| std::fs::copy(&from, &to));
            from.is_file().then(copy).transpose().with_context(|| format!("cannot copy {name} into the worktree"))?;
        }
    }
    Git::found_from(folder).repository()
}

/// Deletes a worktree in which no agent has run.
pub fn undo(worktree: &Worktree, folder: &Path) {
    let origin = Git::of(&worktree.origin);
    if folder.exists() || origin.commit(&format!("refs/heads/{}", worktree.branch)).is_some() {
        let _ = std::fs::remove_dir_all(folder);
        origin.succeeds(&["worktree", "remove", "--force", "--force", &folder.to_string_lossy()]);
        origin.succeeds(&["update-ref", "-d", &format!("refs/heads/{}", worktree.branch), &worktree.base]);
    }
}

/// A commit that holds the worktree as it stands, and the files of it that have not been taken.
pub fn look(helper: &Helper) -> Option<(Snapshot, Vec<String>)> {
    let worktree = helper.worktree.as_ref().filter(|worktree| worktree.own.is_some())?;
    let git = Git::of(&worktree.origin);
    let commit = Work::of(helper).ok()?.commit;
    // The ref keeps the commit from git's garbage collection, and the work from a worktree deleted by hand.
    git.succeeds(&["update-ref", &latest_ref(worktree), &commit]);
    let files = diff::numbers(&git, &untaken_from(worktree, &commit), &commit).ok()?;
    Some((Snapshot { commit, changes: diff::total(&files) }, files.into_iter().map(|file| file.path).collect()))
}

fn latest_ref(worktree: &Worktree) -> String {
    worktree.branch.replacen("turnminder/", "refs/turnminder/latest/", 1)
}

/// The commit that the work is taken onto.
fn tip(worktree: &Worktree) -> Option<String> {
    let name = worktree.origin_branch.as_ref().map_or("HEAD".into(), |branch| format!("refs/heads/{branch}"));
    Git::of(&worktree.origin).commit(&name)
}

/// The last of the helper's commits that is not its own untaken work. A take that the person has undone counts for nothing.
fn start(worktree: &Worktree) -> &str {
    let stands = |landed: &str| tip(worktree).is_some_and(|tip| Git::of(&worktree.origin).is_ancestor(landed, &tip));
    worktree.takes.iter().rfind(|(_, landed)| stands(landed)).map_or(&worktree.base, |(work, _)| work)
}

/// Whether the branch still has [`start`]. It has not after `--with-changes`, or once its history is rewritten.
fn shares_history(worktree: &Worktree, tip: &str) -> bool {
    Git::of(&worktree.origin).is_ancestor(start(worktree), tip)
}

/// What `commit` is compared with to give the work that has not been taken.
fn untaken_from(worktree: &Worktree, commit: &str) -> String {
    let tip = tip(worktree).filter(|tip| shares_history(worktree, tip));
    tip.and_then(|tip| Git::of(&worktree.origin).line(&["merge-base", &tip, commit]).ok())
        .unwrap_or(start(worktree).to_owned())
}

fn worktree_of(helper: &Helper) -> Result<&Worktree> {
    helper.worktree.as_ref().with_context(|| {
        format!("{} works in {} itself, so its changes are there already", helper.label(), helper.cwd.display())
    })
}
