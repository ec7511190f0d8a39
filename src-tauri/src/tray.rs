//! The tray's icon, tooltip and menu.

use tauri::image::Image;
use tauri::menu::{Menu, MenuItem, PredefinedMenuItem};
use tauri::tray::{MouseButton, MouseButtonState, TrayIconBuilder, TrayIconEvent};
use tauri::{AppHandle, Manager};
use turnminder_core::Core;
use turnminder_rules::notice::Pane;
use turnminder_rules::team::Caller;
use turnminder_rules::{Action, Activity, Agent, Fleet, text};

use crate::icon::{self, Icon};
use crate::window::page::Page;
use crate::window::{self};

pub const ID: &str = "turnminder";
const AGENTS_LISTED: usize = 25;
const AGENT: &str = "agent ";

/// What the tray shows now. Each part is only sent again when it changes.
#[derive(Default)]
pub struct Drawn {
    icon: Option<Icon>,
    tooltip: String,
    entries: Vec<(String, String)>,
}

pub fn build(app: &AppHandle) -> tauri::Result<()> {
    let empty = Fleet::default();
    let mut builder =
        TrayIconBuilder::with_id(ID).tooltip(empty.summary.to_string()).menu(&menu(app, &entries(&empty))?);
    if let Some(image) = image(Icon::of(&empty)) {
        builder = builder.icon(image);
    }
    // Elsewhere the title would stand beside the icon.
    if cfg!(target_os = "linux") {
        builder = builder.title("turnminder");
    }
    let on_click = |tray: &tauri::tray::TrayIcon, event| {
        if let TrayIconEvent::Click { button: MouseButton::Left, button_state: MouseButtonState::Up, .. } = event {
            window::toggle(tray.app_handle());
        }
    };
    builder
        .show_menu_on_left_click(false)
        .on_tray_icon_event(on_click)
        .on_menu_event(|app, event| choose(app, event.id.as_ref()))
        .build(app)?;
    Ok(())
}

impl Drawn {
    pub fn draw(&mut self, app: &AppHandle, fleet: &Fleet) {
        let Some(tray) = app.tray_by_id(ID) else { return };
        let (icon, tooltip, entries) = (Icon::of(fleet), fleet.summary.to_string(), entries(fleet));
        if tooltip != self.tooltip {
            let _ = tray.set_tooltip(Some(&tooltip));
        }
        if Some(icon) != self.icon {
            let _ = tray.set_icon(image(icon));
        }
        if entries != self.entries {
            let _ = tray.set_menu(menu(app, &entries).ok());
        }
        *self = Drawn { icon: Some(icon), tooltip, entries };
    }
}

/// Ids and labels. An empty id is a separator.
fn entries(fleet: &Fleet) -> Vec<(String, String)> {
    let entry = |agent: &Agent| {
        let mark = match agent.activity {
            Some(Activity::Waiting) => '◆',
            Some(Activity::Working) => '●',
            Some(Activity::Idle) => '○',
            Some(Activity::Unknown) => '◌',
            None => '–',
        };
        (format!("{AGENT}{}", agent.id), format!("{mark} {} · {}", agent.label(), agent.state()))
    };
    let mut entries: Vec<_> = fleet.agents.iter().take(AGENTS_LISTED).map(|agent| entry(agent)).collect();
    let own = |id: &str, label: &str| (id.to_owned(), label.to_owned());
    match fleet.agents.len().saturating_sub(AGENTS_LISTED) {
        0 => entries.extend((!entries.is_empty()).then(|| own("", ""))),
        more => entries.extend([own("open", &format!("{} more", text::count(more, "agent"))), own("", "")]),
    }
    let pause = if fleet.paused_until.is_some() {
        own("resume", "Resume notifications")
    } else {
        own("pause", "Pause notifications")
    };
    entries.extend([own("open", "Show window"), own("dispatch", "New helper"), pause, own("quit", "Quit")]);
    entries
}

fn menu(app: &AppHandle, entries: &[(String, String)]) -> tauri::Result<Menu<tauri::Wry>> {
    let menu = Menu::new(app)?;
    for (id, label) in entries {
        match id.as_str() {
            "" => menu.append(&PredefinedMenuItem::separator(app)?)?,
            // A single ampersand would mark a mnemonic.
            id => menu.append(&MenuItem::with_id(app, id, label.replace('&', "&&"), true, None::<&str>)?)?,
        }
    }
    Ok(menu)
}

fn choose(app: &AppHandle, id: &str) {
    let pause = |length: Option<&str>| {
        let (core, action) = (app.state::<Core>().inner().clone(), Action::Pause { length: length.map(String::from) });
        std::thread::spawn(move || {
            core.act(action, &Caller::PERSON).inspect_err(|error| eprintln!("turnminder: {error:#}"))
        });
    };
    let is_working = |agent: &Agent| {
        agent.helper.is_some()
            && agent.host.is_none()
            && matches!(agent.activity, Some(Activity::Working | Activity::Waiting))
    };
    match id {
        "dispatch" => window::open(app, None, Pane::Dispatch),
        "pause" => pause(Some("1h")),
        "resume" => pause(None),
        "quit" if app.state::<Page>().fleet().agents.iter().any(|agent| is_working(agent)) => {
            window::open(app, None, Pane::Quit)
        }
        "quit" => app.exit(0),
        other => window::open(app, other.strip_prefix(AGENT).map(String::from), Pane::Row),
    }
}

fn image(icon: Icon) -> Option<Image<'static>> {
    Some(Image::new_owned(icon.pixels()?, icon::SIZE, icon::SIZE))
}
