//! Any text, as a shell command and its output, a report, a duration, an answer and the settings file.

#![no_main]

use std::path::Path;

use turnminder_core::{Core, Role};
use turnminder_rules::question::Ask;
use turnminder_rules::{paths, shell, text, time};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let words = String::from_utf8_lossy(bytes);
    shell::touched(&words, Path::new("/project"), &words);
    paths::not_looked_at(&words, &[], |_| false);
    let _ = (time::parse_length(&words), Ask::command("ls").read_answer(&[words.to_string()]));
    assert!(text::line(&words, 20).chars().count() <= 20 && text::ending(&words, 20).chars().count() <= 20);

    let core = Core::new(Role::Command).expect("a home");
    let config = &core.places().config;
    config.parent().map(std::fs::create_dir_all);
    let _ = std::fs::remove_file(config);
    std::fs::write(config, bytes).expect("a scratch file");
    core.settings();
});
