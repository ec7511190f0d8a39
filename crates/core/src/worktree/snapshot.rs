//! Turns a checkout as it stands into a commit, without touching its files, its index or its branch.
//!
//! It uses plumbing only. `git add` would run `git status` in a nested repository, whose settings a helper can write.

use std::path::Path;

use anyhow::{Context, Result};
use turnminder_rules::team::{Helper, Repository};
use turnminder_rules::text;

use super::{latest_ref, worktree_of};
use crate::git::{Git, entries};
use crate::places::resolved;

pub struct Work {
    pub commit: String,
    /// Submodules and nested repositories with work in them, which a commit of this repository cannot hold.
    pub nested: Vec<String>,
}

impl Work {
    pub fn of(helper: &Helper) -> Result<Work> {
        let worktree = worktree_of(helper)?;
        let own = worktree.own.as_ref().filter(|own| own.git_dir.is_dir());
        if let Some(own) = own.filter(|own| own.work_tree.is_dir()) {
            let message =
                format!("{}\n\nUncommitted work of helper {}.\n", text::line(&helper.job, 72), helper.label());
            return Work::in_checkout(own, &worktree.copy, &message);
        }
        // The worktree was deleted by hand. What is left is its commits, and what it held when its last turn ended.
        let origin = Git::of(&worktree.origin);
        let head = own
            .and_then(|own| Git::of(own).commit("HEAD"))
            .or_else(|| origin.commit(&format!("refs/heads/{}", worktree.branch)));
        let latest = origin
            .commit(&latest_ref(worktree))
            .filter(|latest| head.as_ref().is_none_or(|head| origin.is_ancestor(head, latest)));
        Ok(Work { commit: latest.or(head).unwrap_or(worktree.base.clone()), nested: Vec::new() })
    }

    /// `excluded` are pathspecs of files that stay out even if they are no longer ignored.
    pub fn in_checkout(checkout: &Repository, excluded: &[String], message: &str) -> Result<Work> {
        let scratch = tempfile::tempdir()?;
        let (real, index) = (checkout.git_dir.join("index"), scratch.path().join("index"));
        // Git compares the index's own time with its files' to catch edits made in the same instant.
        if let Ok(modified) = real.metadata().and_then(|metadata| metadata.modified()) {
            std::fs::copy(&real, &index)?;
            std::fs::File::options().write(true).open(&index)?.set_modified(modified)?;
        }
        let git = Git::of(checkout).with("GIT_INDEX_FILE", &index);
        let changed = |filter| {
            git.feed(&["diff-files", "-z", "--name-only", "--no-renames", "--ignore-submodules=dirty", filter], b"")
        };
        git.feed(&["update-index", "-z", "--force-remove", "--stdin"], &changed("--diff-filter=D")?)?;
        let exclusions: Vec<String> = excluded.iter().map(|pattern| format!(":(exclude){pattern}")).collect();
        let list = ["ls-files", "-z", "--others", "--exclude-standard", "--", "."]
            .into_iter()
            .chain(exclusions.iter().map(String::as_str));
        let others = git.feed(&list.collect::<Vec<_>>(), b"")?;
        let (repositories, mut files): (Vec<&[u8]>, Vec<&[u8]>) =
            entries(&others).partition(|name| name.ends_with(b"/"));
        let modified = changed("--diff-filter=d")?;
        files.extend(entries(&modified));
        git.feed(&["update-index", "-z", "--add", "--remove", "--replace", "--stdin"], &files.join(&0))?;

        let mut nested: Vec<String> =
            repositories.into_iter().map(|name| String::from_utf8_lossy(name).into_owned()).collect();
        let staged = git.names(&["ls-files", "-z", "--stage"])?;
        let submodules = staged
            .iter()
            .filter(|entry| entry.starts_with("160000"))
            .filter_map(|entry| Some(entry.split_once('\t')?.1));
        nested.extend(submodules.filter(|name| has_own_work(checkout, name)).map(String::from));

        let (tree, head, merged) = (
            git.line(&["write-tree"])?,
            git.commit("HEAD").context("it has no commit checked out")?,
            git.commit("MERGE_HEAD"),
        );
        if merged.is_none() && git.tree(&head)? == tree {
            return Ok(Work { commit: head, nested });
        }
        let parents: Vec<&str> = std::iter::once(head.as_str()).chain(merged.as_deref()).collect();
        Ok(Work { commit: git.with_identity().make_commit(&tree, &parents, message)?, nested })
    }
}

/// Commits a helper's work on its own branch, so that what comes later builds on it.
pub fn commit_work(helper: &Helper) -> Result<Work> {
    let work = Work::of(helper)?;
    let worktree = worktree_of(helper)?;
    if let Some(own) = worktree.own.as_ref().filter(|own| own.git_dir.is_dir() && own.work_tree.is_dir()) {
        Git::of(own).with_identity().line(&["reset", "--quiet", "--mixed", &work.commit, "--"])?;
    }
    Git::of(&worktree.origin).line(&["update-ref", &latest_ref(worktree), &work.commit])?;
    Ok(work)
}

fn has_own_work(checkout: &Repository, submodule: &str) -> bool {
    let work_tree = checkout.work_tree.join(submodule);
    if std::fs::read_dir(&work_tree).is_ok_and(|mut entries| entries.next().is_none()) {
        return false;
    }
    let pointer = std::fs::read_to_string(work_tree.join(".git")).unwrap_or_default();
    let git_dir = pointer.strip_prefix("gitdir:").map(|path| resolved(&work_tree.join(Path::new(path.trim()))));
    // Only a git folder inside our own is beyond the helper's reach, and so safe to run git with.
    let Some(git_dir) = git_dir.filter(|git_dir| git_dir.starts_with(&checkout.git_dir)) else { return true };
    let git = Git::of(&Repository { git_dir, work_tree });
    let unpushed = git.line(&["rev-list", "-1", "HEAD", "--branches", "--not", "--remotes", "--tags"]);
    !(git.uncommitted().is_ok_and(|files| files.is_empty()) && unpushed.is_ok_and(|commit| commit.is_empty()))
}
