//! The `turnminder-tray` program: the tray, the window and notifications, around a watcher of its own.

#![cfg_attr(not(debug_assertions), windows_subsystem = "windows")]

#[cfg(target_os = "linux")]
#[path = "desktop/freedesktop.rs"]
mod desktop;
#[cfg(not(target_os = "linux"))]
#[path = "desktop/native.rs"]
mod desktop;
mod icon;
mod login;
mod notifier;
mod tray;
mod window;

use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::mpsc::channel;
use std::time::Duration;

use anyhow::Result;
use tauri::{AppHandle, Manager, RunEvent};
use turnminder_core::watcher::{self, Scope, View, Watching};
use turnminder_core::{Core, Role, instance, locked, logging};
use turnminder_rules::notice::Pane;

use crate::window::kept::Keeping;
use crate::window::page::{self, Page};

/// At login, the panel may come a moment after us.
const PANEL_PATIENCE: Duration = Duration::from_secs(10);

fn main() -> ExitCode {
    let outcome = match std::env::args().nth(1).as_deref() {
        None => run(Duration::ZERO),
        Some(login::FLAG) => run(PANEL_PATIENCE),
        Some("--version") => {
            println!("turnminder-tray {}", env!("CARGO_PKG_VERSION"));
            Ok(())
        }
        Some("--doctor") => {
            serde_json::to_string(&desktop::checks()).map(|checks| println!("{checks}")).map_err(Into::into)
        }
        Some(_) => {
            eprintln!("turnminder-tray takes no arguments; see `turnminder --help`");
            return ExitCode::from(2);
        }
    };
    outcome.inspect_err(|error| eprintln!("turnminder: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(panel_patience: Duration) -> Result<()> {
    turnminder_core::check_display()?;
    let core = Core::new(Role::Service)?;
    let (knock, knocks) = channel();
    let Some(_instance) = instance::claim(&core, move || knock.send(()).unwrap_or_default()) else { return Ok(()) };
    logging::start(&core);
    let app = tauri::Builder::default()
        .manage(Keeping::load(&core))
        .manage(Page::default())
        .manage(core)
        .invoke_handler(tauri::generate_handler![page::start, page::act, page::keep_drafts, page::quit])
        .build(tauri::generate_context!())?;
    #[cfg(target_os = "macos")]
    app.handle().set_activation_policy(tauri::ActivationPolicy::Accessory)?;
    let handle = app.handle().clone();
    std::thread::spawn(move || knocks.iter().for_each(|()| window::open(&handle, None, Pane::Row)));
    app.run(move |app, event| match event {
        RunEvent::Ready => {
            if let Err(error) = start(app, panel_patience) {
                eprintln!("turnminder: {error:#}");
                app.exit(1);
            }
        }
        // With no tray there would be no way back to the app, so it ends with its window.
        RunEvent::ExitRequested { code: None, api, .. } if app.tray_by_id(tray::ID).is_some() => api.prevent_exit(),
        RunEvent::Exit => stop(app),
        _ => {}
    });
    Ok(())
}

fn start(app: &AppHandle, panel_patience: Duration) -> Result<()> {
    let core = app.state::<Core>().inner().clone();
    let has_tray = tray::build(app)
        .inspect_err(|error| eprintln!("turnminder: there is no tray ({error}); the window stands in"))
        .is_ok();
    let notifier = notifier::Notifier::start(app);
    app.manage(notifier.clone());
    let (sender, views) = channel::<View>();
    let watching = watcher::watch(&core, Scope::Everywhere, move |view| {
        notifier.show(view);
        let _ = sender.send(view.clone());
    })?;
    app.manage(Mutex::new(Some(watching)));

    let drawing = app.clone();
    std::thread::spawn(move || {
        let (mut tray, mut last) = (tray::Drawn::default(), None::<View>);
        while let Ok(view) = views.recv() {
            let view = views.try_iter().last().unwrap_or(view);
            drawing.state::<Page>().show(&view.fleet);
            tray.draw(&drawing, &view.fleet);
            let is_new = |problem: &&String| last.as_ref().is_none_or(|last| !last.fleet.problems.contains(problem));
            view.fleet
                .problems
                .iter()
                .filter(is_new)
                .for_each(|problem| eprintln!("turnminder: {}", turnminder_rules::text::visible(problem)));
            if last.as_ref().is_none_or(|last| last.settings.start_at_login != view.settings.start_at_login) {
                login::set(&core, view.settings.start_at_login);
            }
            last = Some(view);
        }
    });
    let opening = app.clone();
    std::thread::spawn(move || {
        if !has_tray || !desktop::has_tray_host(panel_patience) {
            eprintln!(
                "turnminder: this desktop shows no tray, so the window opens by itself; run `turnminder` to open it again"
            );
            window::open(&opening, None, Pane::Row);
        }
    });
    Ok(())
}

fn stop(app: &AppHandle) {
    app.state::<Keeping>().save();
    app.try_state::<notifier::Notifier>().into_iter().for_each(|notifier| notifier.clear());
    drop(app.try_state::<Mutex<Option<Watching>>>().and_then(|watching| locked(&watching).take()));
    app.state::<Core>().hang_up();
}
