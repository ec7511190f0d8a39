//! The files that `connect` adds to a runtime's home.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::files::replace;

/// Stands in every file that `connect` adds, so that we never change or remove somebody else's.
pub const MARK: &str = "Added by `turnminder connect`";

pub fn is_marked(path: &Path) -> bool {
    fs::read_to_string(path).is_ok_and(|content| content.contains(MARK))
}

/// Adds our own files, the first of which bears [`MARK`]. Returns those that changed.
pub fn install(files: &[(PathBuf, String)]) -> Result<Vec<PathBuf>> {
    let ours = files.first().is_some_and(|(first, _)| is_marked(first));
    if let Some((path, _)) = files.iter().find(|(path, _)| !ours && path.symlink_metadata().is_ok()) {
        bail!("{} exists and is not turnminder's; move it away and connect again", path.display());
    }
    let mut changed = Vec::new();
    for (path, content) in files {
        if replace(path, content)? {
            changed.push(path.clone());
        }
    }
    Ok(changed)
}

/// Removes what [`install`] added, and the folders below `home` that this leaves empty.
pub fn uninstall(files: &[(PathBuf, String)], home: &Path) -> Result<Vec<PathBuf>> {
    if !files.first().is_some_and(|(first, _)| is_marked(first)) {
        return Ok(Vec::new());
    }
    let mut removed = Vec::new();
    for (path, _) in files.iter().rev().filter(|(path, _)| path.exists()) {
        fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
        let _ = path.ancestors().skip(1).take_while(|folder| *folder != home).try_for_each(fs::remove_dir);
        removed.push(path.clone());
    }
    Ok(removed)
}
