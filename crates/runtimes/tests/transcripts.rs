//! The three parsers and the reader that follows a file, on recorded transcripts that are cut up and spoiled.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};
use turnminder_rules::digest::Digest;
use turnminder_runtimes::transcript::{Depth, Format, Transcript};
use turnminder_runtimes::{RUNTIMES, files};

/// Every recorded transcript, with its runtime's format.
static RECORDED: LazyLock<Vec<(Format, Vec<Value>)>> = LazyLock::new(|| {
    let mut recordings: Vec<_> =
        files::list(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/recordings")).collect();
    recordings.sort();
    let mut found = Vec::new();
    for about in RUNTIMES.map(|runtime| runtime.about()) {
        for recording in recordings.iter().filter(|path| files::stem(path).starts_with(about.name)) {
            let text = fs::read_to_string(recording).unwrap_or_default();
            let rows: Vec<Value> = text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
            let files = rows.split(|row| row["line"].is_null()).filter(|lines| lines.len() > 3);
            found.extend(files.map(|rows| (about.format, rows.iter().map(|row| row["line"].clone()).collect())));
        }
    }
    found
});

fn text_of(lines: &[Value]) -> Vec<u8> {
    lines.iter().flat_map(|line| format!("{line}\n").into_bytes()).collect()
}

fn read(bytes: &[u8], format: Format, depth: Depth) -> std::io::Result<Transcript> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, bytes)?;
    let mut transcript = Transcript::new(file.path().into(), format, depth);
    transcript.catch_up();
    Ok(transcript)
}

/// What every depth must agree on.
fn state(digest: &Digest) -> String {
    format!("{:?}", (digest.in_turn(), &digest.open_calls, &digest.last_words, digest.failure()))
}

/// Puts `junk` in the place of one value, however deep.
fn spoil(value: &mut Value, path: &[Index], junk: Value) {
    let mut inside: Vec<&mut Value> = match (&mut *value, path.is_empty()) {
        (Value::Object(fields), false) if !fields.is_empty() => fields.values_mut().collect(),
        (Value::Array(items), false) if !items.is_empty() => items.iter_mut().collect(),
        _ => return *value = junk,
    };
    spoil(inside.swap_remove(path[0].index(inside.len())), &path[1..], junk);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_file_that_grows_in_pieces_reads_as_it_does_whole(which: Index, cuts: [Index; 6]) {
        let (format, lines) = which.get(&RECORDED);
        let (bytes, file) = (text_of(lines), tempfile::NamedTempFile::new()?);
        let mut ends = cuts.map(|cut| cut.index(bytes.len()));
        ends.sort_unstable();
        let (mut followed, mut written) = (Transcript::new(file.path().into(), *format, Depth::Whole), 0);
        for end in ends.into_iter().chain([bytes.len()]) {
            OpenOptions::new().append(true).open(&file)?.write_all(&bytes[written..end])?;
            followed.catch_up();
            written = end;
            prop_assert_eq!(followed.problem(), None);
        }
        let whole = read(&bytes, *format, Depth::Whole)?;
        prop_assert_eq!(format!("{:?}", followed.digest), format!("{:?}", whole.digest));
    }

    #[test]
    fn reading_backwards_gives_the_state_that_reading_forwards_does(which: Index, cut: Index) {
        let (format, lines) = which.get(&RECORDED);
        let bytes = text_of(lines);
        let bytes = &bytes[..=cut.index(bytes.len())];
        let forwards = state(&read(bytes, *format, Depth::Whole)?.digest);
        for depth in [Depth::Glance, Depth::Recent] {
            prop_assert_eq!(&state(&read(bytes, *format, depth)?.digest), &forwards);
        }
    }

    #[test]
    fn a_bad_or_unknown_line_changes_no_state(which: Index, at: Index, junk: Vec<u8>) {
        let (format, lines) = which.get(&RECORDED);
        let (before, after) = lines.split_at(at.index(lines.len() + 1));
        let unknown = text_of(&[json!({"type": "from-a-later-version", "message": 7, "payload": []})]);
        let bytes = [text_of(before), unknown, b"\xff".into(), junk, b"\n".into(), text_of(after)].concat();
        let spoiled = read(&bytes, *format, Depth::Whole)?;
        prop_assert_eq!(state(&spoiled.digest), state(&read(&text_of(lines), *format, Depth::Whole)?.digest));
        prop_assert!(spoiled.problem().is_some());
    }

    #[test]
    fn a_field_of_a_new_shape_does_not_spoil_its_line(which: Index, path in prop::collection::vec(any::<Index>(), 1..6)) {
        let (format, lines) = which.get(&RECORDED);
        for junk in [Value::Null, json!(-1), json!(u64::MAX), json!("é\u{0}"), json!([[], 1]), json!({"type": {}})] {
            for mut line in lines.iter().cloned() {
                spoil(&mut line, &path, junk.clone());
                let (mut entries, mut digest) = (Vec::new(), Digest::default());
                prop_assert!((format.parse)(&line.to_string(), &mut entries), "{line}");
                entries.into_iter().for_each(|entry| digest.fold(entry));
            }
        }
    }

    #[test]
    fn a_file_that_is_replaced_is_read_anew(first: Index, second: Index) {
        let ((_, old), (format, new)) = (first.get(&RECORDED), second.get(&RECORDED));
        let file = tempfile::NamedTempFile::new()?;
        let mut followed = Transcript::new(file.path().into(), *format, Depth::Recent);
        for lines in [old, new] {
            fs::write(&file, text_of(lines))?;
            followed.catch_up();
        }
        prop_assert_eq!(state(&followed.digest), state(&read(&text_of(new), *format, Depth::Recent)?.digest));
    }
}
