//! Which files a plain shell command reads, searches and writes.

use std::path::{Path, PathBuf};

use crate::paths::resolve;

#[derive(Debug, Default, PartialEq)]
pub struct Touched {
    pub read: Vec<PathBuf>,
    pub surfaced: Vec<PathBuf>,
    pub edited: Vec<PathBuf>,
}

/// Longer commands are scripts, whose effects cannot be read off them.
const COMMAND_LIMIT: usize = 16 << 10;

pub fn touched(command: &str, folder: &Path, output: &str) -> Touched {
    let mut touched = Touched::default();
    let mut folder = folder.to_owned();
    for words in simple_commands(&command[..command.floor_char_boundary(COMMAND_LIMIT)]) {
        let (words, written, fed) = without_redirections(words);
        let files = |words: &[String]| -> Vec<PathBuf> {
            let literal = |word: &&String| !word.contains(['$', '*', '?', '`', '~']) && !word.starts_with("/dev/");
            words.iter().filter(literal).map(|word| resolve(&folder, word)).collect()
        };
        touched.edited.extend(files(&written));
        touched.read.extend(files(&fed));
        let mut words = words.iter().map(String::as_str).skip_while(|word| word.contains('=') || *word == "env");
        let program = words.next().unwrap_or_default().rsplit('/').next().unwrap_or_default();
        let arguments: Vec<&str> = words.collect();
        let flag = |flags: &[&str]| arguments.iter().any(|word| flags.iter().any(|flag| word.starts_with(flag)));
        match (program, arguments.first().copied()) {
            ("cd", Some(target)) => folder = resolve(&folder, target),
            ("cat" | "less" | "more" | "nl" | "bat" | "tac" | "wc" | "diff", _) => {
                touched.read.extend(files(&operands(&arguments, &[], 0)));
            }
            ("head" | "tail", _) => touched.read.extend(files(&operands(&arguments, &["-n", "-c"], 0))),
            ("sed" | "awk" | "jq", _) => {
                let script = usize::from(!arguments.iter().any(|word| matches!(*word, "-e" | "-f")));
                let named = files(&operands(&arguments, &["-e", "-f", "-F", "-v"], script));
                let in_place = program == "sed" && flag(&["-i", "--in-place"]);
                (if in_place { &mut touched.edited } else { &mut touched.read }).extend(named);
            }
            ("tee", _) => touched.edited.extend(files(&operands(&arguments, &[], 0))),
            ("grep" | "egrep" | "rg" | "ag", _) | ("git", Some("grep")) => {
                let pattern = usize::from(!flag(&["-e", "--files"])) + usize::from(program == "git");
                let valued = ["-e", "-g", "-t", "-A", "-B", "-C", "-m", "--glob", "--type", "--include"];
                // A search of one file prints no name, so the operand stands for it.
                let searched = files(&operands(&arguments, &valued, pattern));
                touched
                    .surfaced
                    .extend(searched.into_iter().filter(|path| !output.is_empty() && path.extension().is_some()));
                touched.surfaced.extend(listed(output, &folder));
            }
            ("find" | "fd" | "fdfind", _) | ("git", Some("ls-files")) => {
                touched.surfaced.extend(listed(output, &folder))
            }
            ("ls", _) => {
                let inside = files(&operands(&arguments, &[], 0)).into_iter().find(|path| path.extension().is_none());
                touched.surfaced.extend(listed(output, inside.as_ref().unwrap_or(&folder)));
            }
            _ => {}
        }
    }
    touched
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

/// The command's own words, the files written through `>`, and those read through `<`.
fn without_redirections(words: Vec<String>) -> (Vec<String>, Vec<String>, Vec<String>) {
    let (mut own, mut written, mut fed) = (Vec::new(), Vec::new(), Vec::new());
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        match word.as_str() {
            WRITE => written.extend(words.next().filter(|target| !target.starts_with('&'))),
            FEED => fed.extend(words.next()),
            _ => own.push(word),
        }
    }
    (own, written, fed)
}

/// Stand-ins for unquoted `>` and `<`, which word splitting cannot tell from quoted ones.
const WRITE: &str = "\u{1}";
const FEED: &str = "\u{2}";

/// Splits at unquoted operators and leaves out here-documents.
fn simple_commands(command: &str) -> Vec<Vec<String>> {
    let mut pieces = vec![String::new()];
    let (mut quote, mut here_ends) = (None, None::<String>);
    let mut rest = command.chars();
    while let Some(character) = rest.next() {
        let Some(piece) = pieces.last_mut() else { break };
        match (quote, character) {
            (None | Some('"'), '\\') => piece.extend(['\\'].into_iter().chain(rest.next())),
            (Some(open), _) => {
                quote = (character != open).then_some(open);
                piece.push(character);
            }
            (None, '\'' | '"') => {
                quote = Some(character);
                piece.push(character);
            }
            (None, '<') if rest.as_str().starts_with('<') => {
                let after = rest.as_str().trim_start_matches(['<', '-', ' ']);
                let (word, after) = after.split_at(after.find([' ', '\n']).unwrap_or(after.len()));
                here_ends = Some(word.replace(['\'', '"'], ""));
                rest = after.chars();
            }
            (None, '<') => piece.extend([" ", FEED, " "]),
            (None, '>') if piece.trim_end().ends_with(WRITE) => {}
            (None, '>') => {
                if piece.ends_with(" 1") || piece.ends_with(" 2") {
                    piece.pop();
                }
                piece.extend([" ", WRITE, " "]);
            }
            (None, '&') if piece.trim_end().ends_with(WRITE) => piece.push('&'),
            (None, ';' | '|' | '&' | '(' | ')' | '\n') => {
                if let Some(end) = here_ends.take_if(|_| character == '\n') {
                    rest = rest.as_str().split_once(&format!("\n{end}\n")).map_or("", |(_, after)| after).chars();
                }
                pieces.push(String::new());
            }
            (None, _) => piece.push(character),
        }
    }
    pieces.iter().filter_map(|piece| shlex::split(piece)).filter(|words| !words.is_empty()).collect()
}
