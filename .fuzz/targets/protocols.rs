//! Any lines, as what each runtime says to its keeper.

#![no_main]

use turnminder_rules::question::Answer;
use turnminder_runtimes::drive::{Event, Job, Out};
use turnminder_runtimes::{RUNTIMES, parse_line};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let answers = [Answer::Deny("no".into()), Answer::Chosen(vec![vec!["1".into()]])];
    for runtime in RUNTIMES {
        let job = Job { own_folder: std::env::temp_dir().join("helper"), ..Job::default() };
        let (mut driver, mut out) = (runtime.driver(job).expect("a driver"), Out::default());
        driver.open(&mut out);
        for line in bytes.split(|&byte| byte == b'\n').filter_map(parse_line) {
            driver.hear(&line, &mut out);
            for event in std::mem::take(&mut out.events) {
                if let Event::Asked { request: Some(request), .. } = event {
                    driver.answer(&request, &answers[bytes.len() % 2], &mut out);
                }
            }
        }
    }
});
