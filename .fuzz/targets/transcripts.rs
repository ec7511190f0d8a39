//! Any bytes, as each runtime's transcript: read afresh, and then with more appended.

#![no_main]

use std::io::Write;

use turnminder_runtimes::RUNTIMES;
use turnminder_runtimes::transcript::{Depth, Transcript};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = std::env::temp_dir().join("transcript.jsonl");
    let formats = RUNTIMES.map(|runtime| runtime.about().format);
    let open = |depth| formats.map(|format| Transcript::new(path.clone(), format, depth));
    let mut transcripts = [open(Depth::Glance), open(Depth::Recent)];
    // Some file systems flush a file that is written over, which would take most of the time.
    let _ = std::fs::remove_file(&path);
    let mut file = std::fs::File::create(&path).expect("a scratch file");
    for half in <[&[u8]; 2]>::from(bytes.split_at(bytes.len() / 2)) {
        file.write_all(half).expect("room for it");
        for transcript in transcripts.iter_mut().flatten() {
            transcript.catch_up();
            transcript.digest.doing();
        }
    }
});
