//! Lets a short-lived process sleep until the store changes.

use std::path::PathBuf;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use crate::Core;
use crate::folders::Folders;

pub struct Bell {
    folders: Option<Folders>,
    rung: Receiver<()>,
}

impl Bell {
    pub fn new(core: &Core, others: &[PathBuf]) -> Bell {
        let (sender, rung) = channel();
        let mut folders = Folders::new(move |_| sender.send(()).unwrap_or_default());
        let _ = turnminder_os::make_private_folder(&core.places().bell_folder());
        for folder in others.iter().chain([&core.places().bell_folder()]) {
            folders.want(folder);
        }
        Bell { folders: Some(folders), rung }
    }

    /// Returns false if `patience` passed in silence.
    pub fn wait(&self, patience: Duration) -> bool {
        if self.folders.as_ref().is_none_or(Folders::is_deaf) {
            std::thread::sleep(patience.min(Duration::from_millis(50)));
            return false;
        }
        let rung = self.rung.recv_timeout(patience).is_ok();
        self.rung.try_iter().for_each(drop);
        rung
    }
}

/// Closing an inotify instance makes the kernel wait some 10 ms, which the caller need not.
impl Drop for Bell {
    fn drop(&mut self) {
        let folders = self.folders.take();
        std::thread::spawn(move || drop(folders));
    }
}
