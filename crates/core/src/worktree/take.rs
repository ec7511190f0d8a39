//! Brings a helper's work onto the branch that it was cut from. The result is made aside, and lands in one fast-forward.

use anyhow::{Context, Result, bail};
use turnminder_rules::team::{Helper, Worktree};
use turnminder_rules::text;

use super::{commit_work, diff, shares_history, start, tip, untaken_from, worktree_of};
use crate::git::{Git, entries};

pub enum Taken {
    Landed {
        work: String,
        commit: String,
        files: Vec<String>,
    },
    /// The branch has all of `work` already.
    Nothing {
        work: String,
        tip: String,
    },
    Conflict {
        files: Vec<String>,
        can_send_back: bool,
    },
}

pub(super) enum Merged {
    Tree(String),
    Conflict(Vec<String>),
}

pub fn take(helper: &Helper) -> Result<Taken> {
    let worktree = worktree_of(helper)?;
    let (git, tip) = (Git::of(&worktree.origin).with_identity(), checked_out_tip(worktree)?);
    check_resolved(helper, worktree)?;
    let work = commit_work(helper)?;
    if !work.nested.is_empty() {
        let (nested, folder) = (text::list(&work.nested, 10), helper.cwd.display());
        bail!(
            "there is work inside {nested}, which is a repository of its own and cannot be taken; bring it over by hand from {folder}"
        );
    }
    let work = work.commit;
    let tree = match merge(&git, worktree, &tip, &work)? {
        Merged::Conflict(files) => return Ok(Taken::Conflict { files, can_send_back: shares_history(worktree, &tip) }),
        Merged::Tree(tree) if tree == git.tree(&tip)? => return Ok(Taken::Nothing { work, tip }),
        Merged::Tree(tree) => tree,
    };
    let files: Vec<String> = diff::numbers(&git, &tip, &tree)?.into_iter().map(|file| file.path).collect();
    let mut dirty = git.uncommitted()?;
    dirty.retain(|file| files.contains(file));
    if !dirty.is_empty() {
        bail!(
            "your checkout has changes in the same files: {}. Commit or stash them, then take again",
            text::list(&dirty, 20)
        );
    }
    let message = format!("Take helper {}: {}\n", helper.label(), text::line(&helper.job, 60));
    let commit = match shares_history(worktree, &tip) {
        true if git.is_ancestor(&tip, &work) => work.clone(),
        true => git.make_commit(&tree, &[&tip, &work], &message)?,
        false => replay(&git, start(worktree), &work, &tip, &tree)?
            .map_or_else(|| git.make_commit(&tree, &[&tip], &message), Ok)?,
    };
    let flags =
        ["--ff-only", "--quiet", "--no-autostash", "--no-overwrite-ignore", "--no-squash", "--no-verify-signatures"];
    git.line(&[&["merge"], &flags[..], &[&commit]].concat()).context("nothing was taken")?;
    Ok(Taken::Landed { work, commit, files })
}

/// Merges the branch into the helper's worktree, leaving conflict markers for it. Returns the files that have them.
pub fn send_back(helper: &Helper) -> Result<Vec<String>> {
    let worktree = worktree_of(helper)?;
    let tip = tip(worktree).context("the branch that it was cut from is gone")?;
    let own = worktree.own.as_ref().filter(|own| own.work_tree.is_dir()).context("its worktree is gone")?;
    if !shares_history(worktree, &tip) {
        bail!("it started from changes that are not in the branch's history, so the branch cannot be merged into it");
    }
    let git = Git::of(own).with_identity();
    if git.commit("MERGE_HEAD").is_none() {
        let work = commit_work(helper)?;
        if !work.nested.is_empty() {
            bail!("there is work inside {}, which is a repository of its own", text::list(&work.nested, 10));
        }
        let merged = git.run(
            &["merge", "--quiet", "--no-commit", "--no-ff", "--no-autostash", "--no-overwrite-ignore", &tip],
            b"",
            0,
        )?;
        if merged.code != Some(0) && git.commit("MERGE_HEAD").is_none() {
            bail!("git merge failed: {}", merged.stderr);
        }
    }
    unmerged(&git)
}

/// The branch's tree with the helper's untaken work in it.
pub(super) fn merge(git: &Git, worktree: &Worktree, tip: &str, work: &str) -> Result<Merged> {
    merge_trees(git, &untaken_from(worktree, work), tip, work)
}

/// Commits made for the purpose give the merge its base, which `merge-tree` only takes as a flag from git 2.40 on.
fn merge_trees(git: &Git, base: &str, ours: &str, theirs: &str) -> Result<Merged> {
    let root = git.make_commit(&git.tree(base)?, &[], "base")?;
    let side = |commit: &str| git.make_commit(&git.tree(commit)?, &[&root], "side");
    let output = git.run(
        &["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", &side(ours)?, &side(theirs)?],
        b"",
        u64::MAX,
    )?;
    let mut names = entries(&output.stdout).map(|name| String::from_utf8_lossy(name).into_owned());
    match (output.code, names.next()) {
        (Some(0), Some(tree)) => Ok(Merged::Tree(tree)),
        (Some(1), Some(_)) => Ok(Merged::Conflict(names.collect())),
        _ => bail!("git could not merge; it must be version 2.38 or later. {}", output.stderr),
    }
}

/// Copies the commits from `from` to `work` onto `tip`. `None` if step by step they do not come to `wanted`.
fn replay(git: &Git, from: &str, work: &str, tip: &str, wanted: &str) -> Result<Option<String>> {
    let (mut head, mut previous) = (tip.to_owned(), from.to_owned());
    for commit in git.line(&["rev-list", "--reverse", "--first-parent", &format!("{from}..{work}")])?.lines() {
        let Merged::Tree(tree) = merge_trees(git, &previous, &head, commit)? else { return Ok(None) };
        let about =
            git.line(&["show", "--no-patch", "--no-show-signature", "--format=%an%x00%ae%x00%aI%x00%B", commit])?;
        let [name, email, date, message] = about.splitn(4, '\0').collect::<Vec<_>>()[..] else { return Ok(None) };
        let as_author =
            git.clone().with("GIT_AUTHOR_NAME", name).with("GIT_AUTHOR_EMAIL", email).with("GIT_AUTHOR_DATE", date);
        (head, previous) = (as_author.make_commit(&tree, &[&head], message)?, commit.to_owned());
    }
    Ok((git.tree(&head)? == wanted).then_some(head))
}

fn checked_out_tip(worktree: &Worktree) -> Result<String> {
    let (git, folder) = (Git::of(&worktree.origin), worktree.origin.work_tree.display());
    if !worktree.origin.work_tree.is_dir() {
        bail!("{folder}, which it was cut from, is gone");
    }
    match (&worktree.origin_branch, git.branch()) {
        (Some(branch), now) if now.as_ref() != Some(branch) => {
            bail!("it was cut from {branch}, which is not checked out in {folder}; switch to it, then take again")
        }
        (None, Some(branch)) => bail!(
            "it was cut from a detached HEAD, and {folder} is on {branch} now; detach it, or merge {} by hand",
            worktree.branch
        ),
        _ => tip(worktree).context("the branch that it was cut from has no commits"),
    }
}

/// A conflict that was sent back must not land with its markers in it.
fn check_resolved(helper: &Helper, worktree: &Worktree) -> Result<()> {
    let Some(own) = worktree.own.as_ref().filter(|own| own.work_tree.is_dir() && own.git_dir.is_dir()) else {
        return Ok(());
    };
    let has_markers = |content: Vec<u8>| {
        content.split(|&byte| byte == b'\n').any(|line| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> "))
    };
    // Committing a helper's work, as when it dispatches, makes git forget what was unmerged.
    let mut files = [unmerged(&Git::of(own))?, worktree.conflicted.clone()].concat();
    files.sort();
    files.dedup();
    files.retain(|file| std::fs::read(own.work_tree.join(file)).is_ok_and(has_markers));
    if !files.is_empty() {
        bail!("{} has left conflict markers in {}; tell it to resolve them", helper.label(), text::list(&files, 20));
    }
    Ok(())
}

fn unmerged(git: &Git) -> Result<Vec<String>> {
    let stages = git.names(&["ls-files", "-z", "--unmerged"])?;
    let mut files: Vec<String> = stages.iter().filter_map(|entry| Some(entry.split_once('\t')?.1.to_owned())).collect();
    files.dedup();
    Ok(files)
}
