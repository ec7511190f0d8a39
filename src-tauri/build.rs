//! Builds the window's page with npm, and has Tauri embed it. The command line alone needs neither.

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    #[cfg(feature = "tray")]
    if let Err(lack) = tray::build() {
        println!("cargo::error={lack}");
    }
}

#[cfg(feature = "tray")]
mod tray {
    use std::path::Path;
    use std::process::Command;

    pub fn build() -> Result<(), String> {
        // Cargo runs this in the package's folder.
        let ui = Path::new("../ui");
        for input in ["src", "package.json", "package-lock.json"] {
            println!("cargo:rerun-if-changed=../ui/{input}");
        }
        let npm = which::which("npm").map_err(|_| {
            "the window needs Node.js 18 or later with npm; install it, or add --no-default-features for the command line alone"
        })?;
        let run = |arguments: &[&str]| {
            let output = Command::new(&npm)
                .args(arguments)
                .current_dir(ui)
                .output()
                .map_err(|error| format!("cannot run npm: {error}"))?;
            let cause = String::from_utf8_lossy(&output.stderr).split_whitespace().collect::<Vec<_>>().join(" ");
            output.status.success().then_some(()).ok_or(format!("`npm {}` failed in ui/: {cause}", arguments.join(" ")))
        };
        let modified = |name: &str| ui.join(name).metadata().and_then(|metadata| metadata.modified()).ok();
        if modified("node_modules/.package-lock.json") < modified("package-lock.json") {
            run(&["ci", "--omit=dev", "--no-audit", "--no-fund"])?;
        }
        run(&["run", "build"])?;
        let commands = tauri_build::AppManifest::new().commands(&["start", "act", "keep_drafts", "quit"]);
        tauri_build::try_build(tauri_build::Attributes::new().app_manifest(commands))
            .map_err(|error| format!("{error:#}"))
    }
}
