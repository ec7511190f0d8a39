//! Just enough of the shell's grammar to find a line's simple commands and their redirections.

/// The command's own words, the files written through `>`, and those read through `<`.
pub fn without_redirections(words: Vec<String>) -> (Vec<String>, Vec<String>, Vec<String>) {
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

/// Stand-ins for unquoted `>`, `<`, `(` and `)`, which word splitting cannot tell from quoted ones.
const WRITE: &str = "\u{1}";
const FEED: &str = "\u{2}";
pub const ENTER: &str = "\u{3}";
pub const LEAVE: &str = "\u{4}";

/// Splits at unquoted operators and leaves out comments and here-documents.
pub fn simple_commands(command: &str) -> Vec<Vec<String>> {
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
            (None, '#') if piece.is_empty() || piece.ends_with(' ') => {
                rest = rest.as_str().trim_start_matches(|character| character != '\n').chars();
            }
            (None, '(') => pieces.extend([ENTER.into(), String::new()]),
            (None, ')') => pieces.extend([LEAVE.into(), String::new()]),
            (None, ';' | '|' | '&' | '\n') => {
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
