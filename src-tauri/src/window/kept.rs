//! What outlasts the window and the app, in `window.json`.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use turnminder_core::{Core, locked};

/// Typing costs one write, and not one for each key.
const SAVE_DELAY: Duration = Duration::from_millis(500);

/// Keys and texts, the oldest first.
pub type Drafts = Vec<(String, String)>;

#[derive(Clone)]
pub struct Keeping {
    file: PathBuf,
    kept: Arc<Mutex<Kept>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Kept {
    pub size: Option<(f64, f64)>,
    pub position: Option<(f64, f64)>,
    pub drafts: Drafts,
    #[serde(skip)]
    is_saving: bool,
}

impl Keeping {
    pub fn load(core: &Core) -> Keeping {
        let file = core.places().data.join("window.json");
        let kept = std::fs::read(&file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        Keeping { file, kept: Arc::new(Mutex::new(kept)) }
    }

    pub fn read<T>(&self, part: impl FnOnce(&Kept) -> T) -> T {
        part(&locked(&self.kept))
    }

    pub fn change(&self, change: impl FnOnce(&mut Kept)) {
        let mut kept = locked(&self.kept);
        change(&mut kept);
        if !std::mem::replace(&mut kept.is_saving, true) {
            let keeping = self.clone();
            std::thread::spawn(move || {
                std::thread::sleep(SAVE_DELAY);
                keeping.save();
            });
        }
    }

    pub fn save(&self) {
        let content = {
            let mut kept = locked(&self.kept);
            kept.is_saving = false;
            serde_json::to_string(&*kept).unwrap_or_default()
        };
        let _ = turnminder_core::replace_file(&self.file, &content);
    }
}
