//! Paths in prose and in commands, compared by whole components.

use std::path::{Component, Path, PathBuf};

/// `path` as seen from `folder`, with `.` and `..` worked out and no look at the disk.
pub fn resolve(folder: &Path, path: impl AsRef<Path>) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in folder.join(path).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(resolved.pop()),
            other => resolved.push(other),
        }
    }
    resolved
}

/// The words of `prose` that read as file paths, without line numbers, each once.
pub fn mentioned(prose: &str) -> Vec<String> {
    let mut found: Vec<String> = Vec::new();
    for word in prose.split(|character: char| character.is_whitespace() || "`\"'()[]{}<>,;*|".contains(character)) {
        let word = word.trim_end_matches(['.', ':', '!', '?']);
        let path = word.split([':', '#']).next().unwrap_or(word).trim_start_matches("./");
        if !word.contains("://") && looks_like_file(path) && !found.iter().any(|known| known == path) {
            found.push(path.to_owned());
        }
        if found.len() == 200 {
            break;
        }
    }
    found
}

fn looks_like_file(word: &str) -> bool {
    let name = word.rsplit('/').next().unwrap_or(word);
    let Some((stem, extension)) = name.rsplit_once('.') else { return false };
    let plain = extension.len() <= 10 && extension.chars().all(|character| character.is_ascii_alphanumeric());
    // A stem of one letter is an abbreviation such as "e.g", unless a folder or a known kind of file shows otherwise.
    let abbreviation = stem.len() == 1 && extension.len() == 1 && !word.contains('/') && !"ch".contains(extension);
    plain
        && extension.starts_with(|character: char| character.is_ascii_alphabetic())
        && !abbreviation
        && !word.contains('@')
}

/// Whether `mention` names `path`: `cache.rs` names `src/cache.rs`, but not `src/mycache.rs`.
pub fn names(mention: &str, path: &Path) -> bool {
    path.ends_with(mention)
        || (path.is_relative() && Path::new(mention).is_absolute() && Path::new(mention).ends_with(path))
}

/// The paths that a report names and that are not among those `looked_at`. A bare word such as `Node.js` only counts
/// if it `exists` or has the ending of a source file.
pub fn not_looked_at(report: &str, looked_at: &[PathBuf], exists: impl Fn(&str) -> bool) -> Vec<String> {
    const SOURCES: &str =
        "rs py ts tsx go c h cc cpp java kt rb sh md txt toml json yaml yml css html sql swift cs php";
    let is_source = |mention: &str| {
        mention.rsplit('.').next().is_some_and(|ending| SOURCES.split(' ').any(|known| known == ending))
    };
    let mut mentions = mentioned(report);
    mentions.retain(|mention| mention.contains('/') || is_source(mention) || exists(mention));
    mentions.retain(|mention| !looked_at.iter().any(|path| names(mention, path)));
    mentions
}
