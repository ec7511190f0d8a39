//! Any bytes, as each runtime's transcript: read afresh, and then with more appended.

#![no_main]

use turnminder_runtimes::RUNTIMES;
use turnminder_runtimes::transcript::{Depth, Transcript};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = std::env::temp_dir().join("transcript.jsonl");
    let formats = RUNTIMES.map(|runtime| runtime.about().format);
    let open = |depth| formats.map(|format| Transcript::new(path.clone(), format, depth));
    let mut transcripts = [open(Depth::Glance), open(Depth::Recent)];
    for length in [bytes.len() / 2, bytes.len()] {
        std::fs::write(&path, &bytes[..length]).expect("a scratch file");
        for transcript in transcripts.iter_mut().flatten() {
            transcript.catch_up();
            transcript.digest.doing();
        }
    }
});
