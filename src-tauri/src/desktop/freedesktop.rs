//! The Linux desktop: notifications and the tray host over D-Bus, and what WebKitGTK needs.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tauri::{CloseRequestApi, WebviewWindow};
use turnminder_core::doctor::Check;
use turnminder_rules::text::escape_markup;
use webkit2gtk::WebViewExt;
use zbus::blocking::{Connection, Proxy, connection};
use zbus::zvariant::Value;

use crate::notifier::{CLICK, Card, Heard};

const NOTIFICATIONS: &str = "org.freedesktop.Notifications";
const TRAY_HOST: &str = "org.kde.StatusNotifierWatcher";
/// A frozen daemon would otherwise keep a call waiting for good.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct Desktop {
    daemon: Option<Proxy<'static>>,
    has_complained: bool,
}

impl Desktop {
    pub fn connect(hear: impl Fn(Heard) + Send + Sync + 'static) -> Desktop {
        let listen = || {
            let daemon = proxy(&session()?, NOTIFICATIONS)?;
            let (signals, owners, hear) =
                (daemon.receive_all_signals()?, daemon.receive_owner_changed()?, Arc::new(hear));
            let restarted = hear.clone();
            std::thread::spawn(move || owners.flatten().for_each(|_| restarted(Heard::Restarted)));
            std::thread::spawn(move || {
                for signal in signals {
                    let heard = match signal.header().member().map(|member| member.as_str()) {
                        Some("ActionInvoked") => {
                            signal.body().deserialize().ok().map(|(id, key)| Heard::Pressed(id, key))
                        }
                        Some("NotificationClosed") => {
                            signal.body().deserialize::<(u32, u32)>().ok().map(|(id, _)| Heard::Closed(id))
                        }
                        _ => None,
                    };
                    heard.into_iter().for_each(&*hear);
                }
            });
            Ok::<_, zbus::Error>(daemon)
        };
        Desktop { daemon: listen().ok(), has_complained: false }
    }

    pub fn show(&mut self, replaces: Option<u32>, card: &Card) -> Option<u32> {
        let buttons = card.buttons.iter().flat_map(|(key, label)| [key.as_str(), label]);
        let actions: Vec<&str> = [CLICK, "Open"].into_iter().chain(buttons).collect();
        // Never critical, which would break through the person's do-not-disturb.
        let hints = HashMap::from([("urgency", Value::U8(1)), ("desktop-entry", Value::from("turnminder"))]);
        let (body, timeout) = (escape_markup(&card.text), if card.is_lasting { 0 } else { -1 });
        let arguments = ("turnminder", replaces.unwrap_or(0), "turnminder", &card.title, body, actions, hints, timeout);
        let id = self.daemon.as_ref().and_then(|daemon| daemon.call("Notify", &arguments).ok());
        if id.is_none() && !self.has_complained {
            eprintln!("turnminder: no notification daemon answers, so notices show only in the tray and the window");
            tracing::warn!("no notification daemon answers");
        }
        self.has_complained = id.is_none();
        id
    }

    pub fn close(&self, id: u32) {
        let _ = self.daemon.as_ref().map(|daemon| daemon.call_noreply("CloseNotification", &(id,)));
    }

    pub fn is_locked(&self) -> bool {
        let Some(bus) = self.daemon.as_ref().map(Proxy::connection) else { return false };
        let is_active = |name| {
            is_owned(bus, name) && proxy(bus, name).and_then(|saver| saver.call("GetActive", &())).unwrap_or(false)
        };
        let savers = [
            "org.freedesktop.ScreenSaver",
            "org.gnome.ScreenSaver",
            "org.xfce.ScreenSaver",
            "org.cinnamon.ScreenSaver",
            "org.mate.ScreenSaver",
        ];
        savers.into_iter().any(is_active)
    }
}

/// WebKitGTK leaks a little with each view that it makes, so the one view stays and only its page's process ends.
pub fn close_window(window: &WebviewWindow, request: &CloseRequestApi) {
    request.prevent_close();
    let _ = window.hide();
    let _ = window.with_webview(|view| view.inner().terminate_web_process());
}

/// A plain reload would do nothing for a page that was closed before it had loaded.
pub fn reload_page(window: &WebviewWindow) -> tauri::Result<()> {
    window.with_webview(|view| view.inner().load_uri("tauri://localhost"))
}

/// Building the tray succeeds even where nothing will show it.
pub fn has_tray_host(patience: Duration) -> bool {
    let (Ok(bus), began) = (session(), Instant::now()) else { return false };
    while !is_owned(&bus, TRAY_HOST) {
        if began.elapsed() >= patience {
            return false;
        }
        std::thread::sleep(Duration::from_millis(250));
    }
    true
}

pub fn checks() -> Vec<Check> {
    if !turnminder_os::has_display() {
        return vec![Check::note(
            "desktop",
            "there is no display",
            "the tray and notifications need a desktop session; the commands do not",
        )];
    }
    let tray = match has_tray_host(Duration::ZERO) {
        true => Check::ok("tray", "a panel shows it"),
        false => Check::problem(
            "tray",
            "no panel shows tray icons",
            "on GNOME, enable the AppIndicator extension; until then `turnminder` opens the window",
        ),
    };
    let information = session().and_then(|bus| {
        proxy(&bus, NOTIFICATIONS)?.call::<_, _, (String, String, String, String)>("GetServerInformation", &())
    });
    let notifications = match information {
        Ok((name, _, version, _)) => Check::ok("notifications", format!("{name} {version}")),
        Err(_) => Check::problem("notifications", "no notification daemon answers", "start one, such as dunst or mako"),
    };
    vec![tray, notifications]
}

fn session() -> zbus::Result<Connection> {
    connection::Builder::session()?.method_timeout(PATIENCE).build()
}

/// These services use their name for their path and their interface too.
fn proxy(bus: &Connection, name: &'static str) -> zbus::Result<Proxy<'static>> {
    Proxy::new(bus, name, format!("/{}", name.replace('.', "/")), name)
}

fn is_owned(bus: &Connection, name: &str) -> bool {
    proxy(bus, "org.freedesktop.DBus").and_then(|bus| bus.call("NameHasOwner", &(name,))).unwrap_or(false)
}
