//! Answers, paths in prose, and text that must stay text.

use std::path::PathBuf;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use turnminder_rules::question::{Answer, Ask, Part, Question, Scope};
use turnminder_rules::time::{parse_duration, show_duration};
use turnminder_rules::{Agent, Time, notice, paths, text};

const TRICKY: &str = "[a-c <>&\\n\\t\\r\\x1b\u{202e}\u{2066}\u{200b}é;$]{0,200}";

#[test]
fn an_answer_is_a_label_a_number_or_free_text() {
    let chosen = |part: &Part, words: &str| match Ask::question(vec![part.clone()]).read_answer(&[words.into()]) {
        Ok(Answer::Chosen(chosen)) => chosen.concat(),
        other => panic!("{other:?}"),
    };
    let (colours, sizes) = (Part::new("Which?", &["Red", "Blue, dark"]), Part::new("How many?", &["2", "1"]));
    assert_eq!(
        [" red", "2", "3", "1,2"].map(|words| chosen(&colours, words).concat()),
        ["Red", "Blue, dark", "3", "1,2"]
    );
    assert_eq!(chosen(&sizes, "1"), ["1"]);
    let several = Part { multiple: true, ..colours };
    assert_eq!([chosen(&several, "1, 2"), chosen(&several, "Red\nBlue, dark")], [["Red", "Blue, dark"]; 2]);
    let permission = Ask::command("ls").for_helper();
    assert_eq!(permission.read_answer(&["3".into()]), Ok(Answer::Allow(Scope::Project)));
    assert_eq!(permission.read_answer(&["Deny: too risky".into()]), Ok(Answer::Deny("too risky".into())));
}

#[test]
fn a_report_is_marked_where_it_names_what_was_not_looked_at() {
    let report = "I changed `src/cache.rs:12` and [mycache.rs](lib/mycache.rs), e.g. for Node.js 1.2; see https://x.org/a.html, db.py.";
    let looked_at = [PathBuf::from("/p/src/cache.rs"), PathBuf::from("old_db.py")];
    assert_eq!(paths::not_looked_at(report, &looked_at, |_| false), ["mycache.rs", "lib/mycache.rs", "db.py"]);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_line_is_short_and_has_nothing_hidden(words in TRICKY, limit in 3..100_usize) {
        let line = text::line(&words, limit);
        prop_assert!(line.chars().count() <= limit && line.chars().all(|each| each == 'é' || (' '..='~').contains(&each)));
    }

    #[test]
    fn a_notification_offers_allow_only_with_the_whole_command_in_sight(command in prop_oneof![TRICKY, "[a-c]{1,300}"]) {
        let ask = Ask::command(&command);
        let question = Question { id: "1".into(), agent: "a".into(), since: Time(0), answerable: true, connect_would_help: false, ask };
        let notice = notice::asking(&Agent::default(), &question);
        prop_assert_eq!(notice.buttons.iter().any(|button| button.key == "allow"), notice.text == format!("Run: {command}"));
    }

    #[test]
    fn nothing_but_a_clear_yes_allows(words in "(allow|deny|not|yes|no|ok| |,|5|0){1,4}") {
        let allows = matches!(Ask::command("ls").read_answer(std::slice::from_ref(&words)), Ok(Answer::Allow(_)));
        prop_assert_eq!(allows, words.trim() == "allow");
    }

    #[test]
    fn a_duration_reads_back_as_it_is_shown(seconds in prop_oneof![0..3600_u64, (60..2880_u64).prop_map(|minutes| minutes * 60), (48..999_u64).prop_map(|hours| hours * 3600)]) {
        let length = std::time::Duration::from_secs(seconds);
        prop_assert_eq!(parse_duration(&show_duration(length)), Ok(length));
    }
}
