//! The desktops of macOS and Windows, where `notify-rust` can neither replace nor withdraw a notification.

use std::sync::Arc;
use std::time::Duration;

use notify_rust::Notification;
use tauri::{CloseRequestApi, WebviewWindow};
use turnminder_core::doctor::Check;

use crate::notifier::{CLICK, Card, Heard};

pub struct Desktop {
    hear: Arc<dyn Fn(Heard) + Send + Sync>,
    last_id: u32,
}

impl Desktop {
    pub fn connect(hear: impl Fn(Heard) + Send + Sync + 'static) -> Desktop {
        Desktop { hear: Arc::new(hear), last_id: 0 }
    }

    /// Each gets a new id, so a press on one that should have gone does nothing.
    pub fn show(&mut self, _replaces: Option<u32>, card: &Card) -> Option<u32> {
        self.last_id += 1;
        let (id, hear, buttons) = (self.last_id, self.hear.clone(), card.buttons.clone());
        let mut notification = Notification::new();
        notification.appname("turnminder").summary(&card.title).body(&card.text);
        notification.timeout(if card.is_lasting { notify_rust::Timeout::Never } else { notify_rust::Timeout::Default });
        for (key, label) in &buttons {
            notification.action(key, label);
        }
        // Waiting for a press blocks a thread here.
        std::thread::spawn(move || {
            let Ok(shown) = notification.show() else { return hear(Heard::Closed(id)) };
            shown.wait_for_action(|pressed| {
                // macOS reports a button by its label.
                let key =
                    buttons.iter().find(|(key, label)| pressed == key || pressed == label).map(|(key, _)| key.as_str());
                hear(
                    key.or((pressed == CLICK).then_some(CLICK))
                        .map_or(Heard::Closed(id), |key| Heard::Pressed(id, key.into())),
                );
            });
        });
        Some(id)
    }

    /// It stays in the system's list; the notifier has forgotten its id.
    pub fn close(&self, _id: u32) {}

    /// Both systems hold notifications back themselves while the screen is locked.
    pub fn is_locked(&self) -> bool {
        false
    }
}

/// The request goes through, and the window is destroyed with its page.
pub fn close_window(_: &WebviewWindow, _: &CloseRequestApi) {}

/// For a window that is opened again before it has gone.
pub fn reload_page(window: &WebviewWindow) -> tauri::Result<()> {
    window.reload()
}

/// The menu bar and the notification area are always there.
pub fn has_tray_host(_: Duration) -> bool {
    true
}

pub fn checks() -> Vec<Check> {
    vec![Check::note(
        "desktop",
        "the tray and notifications are the system's own",
        "if none appear, allow them in the system's settings",
    )]
}
