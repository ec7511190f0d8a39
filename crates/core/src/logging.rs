//! A log of bounded size that several processes share. Nothing that a person or an agent wrote goes into it.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use crate::Core;

const LIMIT: u64 = 512 << 10;

pub fn start(core: &Core) {
    let path = core.places().log();
    let writer = move || open(&path).map_or_else(|_| Box::new(io::sink()) as Box<dyn Write>, |file| Box::new(file));
    let _ = tracing_subscriber::fmt().with_max_level(tracing::Level::INFO).with_writer(writer).try_init();
}

/// Opened for each line, so that any process may be the one to start a new file.
fn open(path: &Path) -> io::Result<File> {
    path.parent().map(turnminder_os::make_private_folder).transpose()?;
    if path.metadata().is_ok_and(|metadata| metadata.len() > LIMIT) {
        std::fs::rename(path, path.with_extension("log.old"))?;
    }
    File::options().create(true).append(true).open(path)
}
