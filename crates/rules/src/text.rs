//! Keeps text from agents and people plain text, wherever it is shown.

use std::fmt::Write;

/// The most that one message, job, answer or to-do may hold.
pub const MESSAGE_LIMIT: usize = 1 << 20;

/// Refuses a message that is empty or past [`MESSAGE_LIMIT`].
pub fn check_message(what: &str, text: &str) -> Result<(), crate::Refusal> {
    if text.len() > MESSAGE_LIMIT {
        crate::refuse!("the {what} is over the limit of 1 MiB; put the text in a file and name that instead");
    }
    if text.trim().is_empty() {
        crate::refuse!("the {what} is empty");
    }
    Ok(())
}

/// At most `limit` characters, the closing `...` included.
pub fn cut(text: &str, limit: usize) -> String {
    if text.len() <= limit || text.chars().nth(limit).is_none() {
        return text.to_owned();
    }
    text.chars().take(limit.saturating_sub(3)).chain("...".chars()).collect()
}

/// The last `limit` characters, since a question in prose comes at the end.
pub fn ending(text: &str, limit: usize) -> String {
    let text = text.trim();
    match text.char_indices().rev().nth(limit) {
        None => text.to_owned(),
        Some((index, _)) => "...".chars().chain(text[index..].chars().skip(4)).collect(),
    }
}

/// One visible line of at most `limit` characters.
pub fn line(text: &str, limit: usize) -> String {
    let mut joined = String::new();
    for word in text.split_whitespace() {
        if joined.len() > limit.saturating_mul(4) {
            break;
        }
        if !joined.is_empty() {
            joined.push(' ');
        }
        joined.extend(word.chars().take(limit.saturating_add(1)));
    }
    cut(&visible(&joined), limit)
}

/// Spells out the characters that would move a cursor, reorder text or hide in it. Line breaks and tabs stay.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_hidden(character) {
            let _ = write!(shown, "{}", character.escape_unicode());
        } else {
            shown.push(character);
        }
    }
    shown
}

fn is_hidden(character: char) -> bool {
    match character {
        '\n' | '\t' => false,
        '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}' => true,
        '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => true,
        _ => character.is_control(),
    }
}

/// For tooltips and notification bodies, which desktops read as markup.
pub fn escape_markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// `a, b, c and 4 more`.
pub fn list<T: AsRef<str>>(items: &[T], limit: usize) -> String {
    let shown = items.iter().take(limit).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    match items.len().saturating_sub(limit) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A short name for `text` that stays the same across processes and versions (FNV-1a).
pub fn fingerprint(text: &str) -> String {
    let hash = text
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    format!("{:010x}", (hash ^ (hash >> 40)) & 0xff_ffff_ffff)
}
