//! The setting `start_at_login`.

use auto_launch::{AutoLaunchBuilder, MacOSLaunchMode, WindowsEnableMode};
use turnminder_core::Core;

pub const FLAG: &str = "--at-login";

pub fn set(core: &Core, wanted: bool) {
    let program = core.places().tray_program().display().to_string();
    // A desktop entry is read as a command line, and a launch agent as a list.
    let program = if cfg!(target_os = "macos") { program } else { format!("\"{program}\"") };
    let mut builder = AutoLaunchBuilder::new();
    builder.set_app_name("turnminder").set_app_path(&program).set_args(&[FLAG]);
    builder.set_macos_launch_mode(MacOSLaunchMode::LaunchAgent).set_windows_enable_mode(WindowsEnableMode::CurrentUser);
    let outcome = builder.build().and_then(|entry| match wanted {
        true => entry.enable(),
        false if entry.is_enabled()? => entry.disable(),
        false => Ok(()),
    });
    if let Err(error) = outcome {
        eprintln!("turnminder: cannot change whether it starts at login: {error}");
    }
}
