//! One tray app for each data folder. A second start knocks on the first, and leaves.

use std::fs::File;

use crate::Core;
use crate::folders::Folders;

pub struct Instance {
    _lock: Option<File>,
    _knocks: Folders,
}

/// `None` if another process is the app. Where no lock can be made, this one goes ahead.
pub fn claim(core: &Core, on_knock: impl Fn() + Send + 'static) -> Option<Instance> {
    let door = core.places().data.join("door");
    let _ = turnminder_os::make_private_folder(&door);
    let lock = core.places().try_lock("tray");
    if matches!(lock, Ok(None)) {
        let _ = std::fs::write(door.join("knock"), "!");
        return None;
    }
    let mut knocks = Folders::new(move |_| on_knock());
    door.is_dir().then(|| knocks.want(&door));
    Some(Instance { _lock: lock.ok().flatten(), _knocks: knocks })
}
