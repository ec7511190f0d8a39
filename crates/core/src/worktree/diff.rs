//! A helper's work as a patch for each file.

use anyhow::{Context, Result};
use turnminder_rules::action::{Diff, FileDiff};
use turnminder_rules::fleet::Changes;
use turnminder_rules::team::Helper;

use super::{Work, untaken_from};
use crate::git::Git;

/// Files past this much patch are listed with their counts alone.
const PATCH_LIMIT: u64 = 4 << 20;
const PLAIN: [&str; 6] = ["diff-tree", "-r", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color"];

pub fn diff(helper: &Helper) -> Result<Diff> {
    let (git, from, to) = match &helper.worktree {
        Some(worktree) => {
            let to = helper.saved.clone().map_or_else(|| Work::of(helper).map(|work| work.commit), Ok)?;
            (Git::of(&worktree.origin), untaken_from(worktree, &to), to)
        }
        None => {
            let checkout = Git::found_from(&helper.cwd)
                .repository()
                .ok()
                .context("its folder is not a git checkout, so there is no diff")?;
            (Git::of(&checkout), "HEAD".into(), Work::in_checkout(&checkout, &[], "Uncommitted changes")?.commit)
        }
    };
    let mut files = numbers(&git, &from, &to)?;
    let output = git.run(&[&PLAIN[..], &["--patch", &from, &to]].concat(), b"", PATCH_LIMIT)?.stdout;
    let text = format!("\n{}", String::from_utf8_lossy(&output));
    let mut sections: Vec<&str> = text.split("\ndiff --git ").skip(1).collect();
    if output.len() as u64 == PATCH_LIMIT {
        sections.pop();
    }
    // A file that changes its type has two sections under one heading.
    let by_file = sections.chunk_by(|one, other| one.lines().next() == other.lines().next());
    for (file, sections) in files.iter_mut().zip(by_file) {
        file.patch = Some(
            sections
                .iter()
                .map(|section| format!("diff --git {}\n", section.strip_suffix('\n').unwrap_or(section)))
                .collect(),
        );
    }
    Ok(Diff { changes: total(&files), files })
}

pub fn numbers(git: &Git, from: &str, to: &str) -> Result<Vec<FileDiff>> {
    let file = |entry: &String| {
        let [added, removed, path] = entry.splitn(3, '\t').collect::<Vec<_>>()[..] else { return None };
        let count = |number: &str| number.parse().unwrap_or(0);
        Some(FileDiff {
            path: path.to_owned(),
            added: count(added),
            removed: count(removed),
            binary: added == "-",
            patch: None,
        })
    };
    Ok(git.names(&[&PLAIN[..], &["--numstat", "-z", from, to]].concat())?.iter().filter_map(file).collect())
}

pub fn total(files: &[FileDiff]) -> Changes {
    Changes {
        files: files.len(),
        added: files.iter().map(|file| file.added).sum(),
        removed: files.iter().map(|file| file.removed).sum(),
    }
}
