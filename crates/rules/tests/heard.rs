//! After a death, a letter goes again only if the transcript does not have it.

use turnminder_rules::Time;
use turnminder_rules::digest::{Call, Entry, Fact, Work};
use turnminder_rules::heard::Heard;
use turnminder_rules::question::{Ask, denial};
use turnminder_rules::team::{Letter, LetterKind, Party};

const HANDED: i64 = 100;

fn prompt(at: i64, text: &str, key: Option<&str>) -> Entry {
    Entry { at: Some(Time(at)), fact: Fact::Prompt { text: text.into(), key: key.map(String::from) } }
}

fn input(at: i64, text: &str) -> Entry {
    Entry { at: Some(Time(at)), fact: Fact::Input(text.into()) }
}

fn heard(transcript: &[Entry]) -> Heard {
    let mut heard = Heard::default();
    transcript.iter().for_each(|entry| heard.note(entry));
    heard
}

fn letter(text: &str, echo: Option<&str>) -> Letter {
    Letter {
        id: 1,
        from: Party::Person,
        to: Party::Helper(1),
        kind: LetterKind::Say,
        text: text.into(),
        at: Time(0),
        wakes: true,
        handed: Some(Time(HANDED)),
        accepted: false,
        heard: None,
        attempts: 1,
        echo: echo.map(|words| vec![words.into()]),
    }
}

/// Each letter is its key, its text and whether the transcript has it.
#[track_caller]
fn check(transcript: &[Entry], letters: &[(&str, &str, bool)]) {
    let mut heard = heard(transcript);
    let found: Vec<_> =
        letters.iter().map(|&(key, text, _)| (key, text, heard.take(key, &letter(text, None)))).collect();
    assert_eq!(found, letters);
}

#[test]
fn a_key_counts_whatever_its_time_and_a_text_only_after_the_handing() {
    check(&[prompt(5, "go", Some("a")), prompt(6, "on", None)], &[("a", "go", true), ("b", "on", false)]);
}

#[test]
fn the_same_words_sent_twice_need_two_messages() {
    check(&[prompt(101, "yes", None)], &[("a", "yes", true), ("b", "yes", false)]);
    check(&[input(101, "yes"), prompt(102, "yes", Some("a"))], &[("a", "yes", true), ("b", "yes", false)]);
}

#[test]
fn an_input_counts_though_its_prompt_was_never_written() {
    check(&[input(101, "one"), input(102, "two")], &[("a", "one", true), ("b", "two", true), ("c", "three", false)]);
}

#[test]
fn messages_that_were_joined_each_count_once() {
    let joined = [prompt(101, "one\ntwo\nlines\nthree", Some("e"))];
    let letters = [
        ("a", "one", true),
        ("b", "one", false),
        ("c", "ines", false),
        ("d", "two\nlines", true),
        ("e", "three", true),
    ];
    check(&joined, &letters);
}

#[test]
fn a_letter_is_found_many_messages_back_and_when_abridged() {
    let long = "x".repeat(100_000);
    let transcript: Vec<_> = [prompt(101, &long[..16_000], None)]
        .into_iter()
        .chain((102..150).map(|at| prompt(at, "later", None)))
        .collect();
    check(&transcript, &[("a", &long, true)]);
}

#[test]
fn an_answer_counts_only_in_the_result_of_its_question() {
    let has = |words: &str, (id, at, failed, output): (&str, i64, bool, &str)| {
        let asked = Call { ask: Some(Ask::question(Vec::new())), ..Call::new("asked", "ask", "", Work::Other) };
        let returned = Fact::Returned { id: id.into(), failed, output: output.into() };
        let transcript =
            [(1, Fact::Called(asked)), (at, returned)].map(|(at, fact)| Entry { at: Some(Time(at)), fact });
        heard(&transcript).take("a", &letter("You asked", Some(words)))
    };
    assert!(has("Red", ("asked", 101, false, "They chose Red.")));
    assert!(has(&denial("risky"), ("a command", 101, true, &denial("risky"))));
    assert!(!has("Red", ("asked", 99, false, "They chose Red.")));
    assert!(!has("Red", ("a command", 101, false, "Red")));
    assert!(!has("user", ("asked", 101, true, "Interrupted by the user.")));
    assert!(!has("Red", ("asked", 101, false, "")));
}
