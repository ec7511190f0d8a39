//! Where turnminder keeps its own files.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

#[derive(Clone, Debug)]
pub struct Places {
    pub home: PathBuf,
    pub data: PathBuf,
    pub config: PathBuf,
    /// The `turnminder` program. It is noted at the start, so that after an upgrade it names the new one.
    pub program: PathBuf,
}

impl Places {
    pub fn find() -> Result<Places> {
        let missing = "the home folder is not known; set HOME";
        Ok(Places {
            home: dirs::home_dir().context(missing)?,
            data: dirs::data_local_dir().context(missing)?.join("turnminder"),
            config: dirs::config_dir().context(missing)?.join("turnminder/config.toml"),
            program: sibling("turnminder"),
        })
    }

    pub fn tray_program(&self) -> PathBuf {
        sibling("turnminder-tray")
    }

    pub fn store(&self) -> PathBuf {
        self.data.join("store.sqlite")
    }

    /// Has a folder to itself, so that SQLite's own writes wake nobody.
    pub fn bell_folder(&self) -> PathBuf {
        self.data.join("bell")
    }

    pub fn exchange(&self) -> PathBuf {
        self.data.join("peers")
    }

    pub fn worktrees(&self) -> PathBuf {
        self.data.join("worktrees")
    }

    pub fn helper_folder(&self, token: &str) -> PathBuf {
        self.data.join("helpers").join(token)
    }

    pub fn log(&self) -> PathBuf {
        self.data.join("turnminder.log")
    }

    pub fn ring(&self) {
        let _ = std::fs::write(self.bell_folder().join("bell"), "!");
    }

    /// A file to lock. The system lets go of the lock when its holder dies.
    pub fn lock_file(&self, name: &str) -> io::Result<File> {
        let folder = self.data.join("locks");
        turnminder_os::make_private_folder(&folder)?;
        File::options().create(true).append(true).open(folder.join(name))
    }

    /// `None` if another process has it.
    pub fn try_lock(&self, name: &str) -> io::Result<Option<File>> {
        let file = self.lock_file(name)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(std::fs::TryLockError::WouldBlock) => Ok(None),
            Err(std::fs::TryLockError::Error(error)) => Err(error),
        }
    }

    /// Reads `~/code`, and resolves links so that paths compare as the file system compares them.
    pub fn expand(&self, typed: &str) -> PathBuf {
        let below = typed.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with(['/', '\\']));
        resolved(&self.home.join(below.map_or(typed, |rest| rest.trim_start_matches(['/', '\\']))))
    }
}

/// With links resolved, as far as the path exists.
pub fn resolved(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolved(parent).join(name),
        _ => path.to_owned(),
    })
}

fn sibling(name: &str) -> PathBuf {
    let name = format!("{name}{}", std::env::consts::EXE_SUFFIX);
    let beside = std::env::current_exe().ok().map(|own| own.with_file_name(&name)).filter(|path| path.exists());
    beside.or_else(|| which::which(&name).ok()).unwrap_or_else(|| name.into())
}
