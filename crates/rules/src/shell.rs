//! Which files a plain shell command reads, searches and writes.

mod syntax;

use std::path::{Path, PathBuf};

use self::syntax::{ENTER, LEAVE, simple_commands, without_redirections};
use crate::paths::resolve;

#[derive(Debug, Default, PartialEq)]
pub struct Touched {
    pub read: Vec<PathBuf>,
    pub surfaced: Vec<PathBuf>,
    pub edited: Vec<PathBuf>,
}

/// Longer commands are scripts, whose effects cannot be read off them.
const COMMAND_LIMIT: usize = 16 << 10;

/// Words that stand before a command without being one.
const LEADERS: [&str; 9] = ["env", "time", "if", "then", "else", "elif", "do", "{", "!"];

pub fn touched(command: &str, folder: &Path, output: &str) -> Touched {
    let mut touched = Touched::default();
    // The current folder is unknown after a `cd` to a variable. Each subshell has its own.
    let (mut folder, mut outer) = (Some(folder.to_owned()), Vec::new());
    for words in simple_commands(&command[..command.floor_char_boundary(COMMAND_LIMIT)]) {
        let (words, written, fed) = without_redirections(words);
        let is_leader = |word: &&str| word.contains('=') || LEADERS.contains(word);
        let words: Vec<&str> = words.iter().map(String::as_str).skip_while(is_leader).collect();
        match (&words[..], &folder) {
            ([ENTER], _) => outer.push(folder.clone()),
            ([LEAVE], _) => folder = outer.pop().unwrap_or(folder),
            (["cd", target @ ..], _) => {
                let target = target.last().filter(|target| is_literal(target) && **target != "-").map(Path::new);
                let absolute = target.filter(|target| target.has_root()).map(Path::to_owned);
                folder = absolute.or_else(|| Some(resolve(folder.as_ref()?, target?)));
            }
            (["[[", ..], _) | (_, None) => {}
            (_, Some(folder)) => {
                touched.edited.extend(files(&written, folder));
                touched.read.extend(files(&fed, folder));
                touched.note(&words, folder, output);
            }
        }
    }
    touched
}

impl Touched {
    fn note(&mut self, words: &[&str], folder: &Path, output: &str) {
        let [program, arguments @ ..] = words else { return };
        let program = program.rsplit('/').next().unwrap_or_default();
        let flag = |flags: &[&str]| arguments.iter().any(|word| flags.iter().any(|flag| word.starts_with(flag)));
        let named = |valued: &[&str], skip| files(&operands(arguments, valued, skip), folder);
        match (program, arguments.first().copied()) {
            ("cat" | "less" | "more" | "nl" | "bat" | "tac" | "wc" | "diff", _) => self.read.extend(named(&[], 0)),
            ("head" | "tail", _) => self.read.extend(named(&["-n", "-c"], 0)),
            ("sed" | "awk" | "jq", _) => {
                let script = usize::from(!arguments.iter().any(|word| matches!(*word, "-e" | "-f")));
                let in_place = program == "sed" && flag(&["-i", "--in-place"]);
                let list = if in_place { &mut self.edited } else { &mut self.read };
                list.extend(named(&["-e", "-f", "-F", "-v"], script));
            }
            ("tee", _) => self.edited.extend(named(&[], 0)),
            ("grep" | "egrep" | "rg" | "ag", _) | ("git", Some("grep")) => {
                let pattern = usize::from(!flag(&["-e", "--files"])) + usize::from(program == "git");
                let valued = ["-e", "-g", "-t", "-A", "-B", "-C", "-m", "--glob", "--type", "--include"];
                // A search of one file prints no name, so the operand stands for it.
                let is_hit = |path: &PathBuf| !output.is_empty() && path.extension().is_some();
                self.surfaced.extend(named(&valued, pattern).into_iter().filter(is_hit));
                self.surfaced.extend(listed(output, folder));
            }
            ("find" | "fd" | "fdfind", _) | ("git", Some("ls-files")) => self.surfaced.extend(listed(output, folder)),
            ("ls", _) => {
                let inside = named(&[], 0).into_iter().find(|path| path.extension().is_none());
                self.surfaced.extend(listed(output, inside.as_deref().unwrap_or(folder)));
            }
            _ => {}
        }
    }
}

fn is_literal(word: &str) -> bool {
    !word.contains(['$', '*', '?', '`', '~']) && !word.starts_with("/dev/")
}

fn files(words: &[String], folder: &Path) -> Vec<PathBuf> {
    words.iter().filter(|word| is_literal(word)).map(|word| resolve(folder, word)).collect()
}

/// The paths that start the lines of a search's output.
pub fn listed(output: &str, folder: &Path) -> Vec<PathBuf> {
    let starts = output.lines().take(500).map(|line| line.split(':').next().unwrap_or(line));
    let plausible = |path: &&str| {
        path.len() < 512
            && path.contains(['/', '.'])
            && !path.starts_with(' ')
            && !path.contains(['(', '{', '=', ';', '\t'])
    };
    let mut paths: Vec<PathBuf> = starts.filter(plausible).map(|path| resolve(folder, path)).collect();
    paths.dedup();
    paths
}

/// The words that are neither flags, their values, nor the first `skip` others.
fn operands(arguments: &[&str], valued: &[&str], skip: usize) -> Vec<String> {
    let mut found = Vec::new();
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        if valued.contains(word) {
            words.next();
        } else if !word.starts_with('-') {
            found.push((*word).to_owned());
        }
    }
    found.split_off(skip.min(found.len()))
}
