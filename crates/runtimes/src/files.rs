//! Small file chores that the runtimes share.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;
use turnminder_rules::Time;

pub fn list(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn modified(path: &Path) -> Option<Time> {
    Some(fs::metadata(path).ok()?.modified().ok()?.into())
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found == extension)
}

pub fn stem(path: &Path) -> &str {
    path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

/// The `.jsonl` files exactly `depth` folders below `root` that were written since `since`.
pub fn transcripts_since(root: &Path, depth: usize, since: Time) -> Vec<PathBuf> {
    if depth > 0 {
        return list(root).flat_map(|folder| transcripts_since(&folder, depth - 1, since)).collect();
    }
    // An entry answers without a walk along its whole path, but not for the file that a link leads to.
    let written = |entry: &fs::DirEntry| match entry.metadata().ok().filter(|metadata| !metadata.is_symlink()) {
        Some(metadata) => metadata.modified().ok().map(Time::from),
        None => modified(&entry.path()),
    };
    let entries = fs::read_dir(root).into_iter().flatten().flatten();
    let recent = entries.filter(|entry| written(entry) >= Some(since));
    recent.map(|entry| entry.path()).filter(|path| has_extension(path, "jsonl")).collect()
}

pub fn read_text(path: &Path) -> Option<String> {
    Some(encoding_rs::UTF_8.decode_with_bom_removal(&fs::read(path).ok()?).0.into_owned())
}

pub fn read_json(path: &Path) -> Option<Value> {
    serde_json::from_str(&read_text(path)?).ok()
}

/// Replaces a file in one step, through a link and with its permissions kept. Returns whether it changed.
pub fn replace(path: &Path, content: &str) -> Result<bool> {
    let path = dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    if fs::read(&path).is_ok_and(|old| old == content.as_bytes()) {
        return Ok(false);
    }
    let write = || {
        let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        if let Ok(old) = fs::metadata(&path) {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.write_all(content.as_bytes())?;
        file.as_file().sync_data()?;
        file.persist(&path).map(drop).map_err(|failure| failure.error)
    };
    write().with_context(|| format!("cannot write {}", path.display()))?;
    Ok(true)
}
