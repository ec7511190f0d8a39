//! The command line. It uses nothing of Tauri's, and so links no GTK.

fn main() -> std::process::ExitCode {
    turnminder_cli::main()
}
