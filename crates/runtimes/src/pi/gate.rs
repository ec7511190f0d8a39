//! Which of a pi helper's calls need the person. pi has no sandbox, and asks nothing by itself.

use std::path::Path;

use turnminder_rules::digest::{Call, Work};
use turnminder_rules::fleet::Access;
use turnminder_rules::paths::resolve;

use crate::drive::MCP_NAME;

pub fn runs_unasked(call: &Call, access: Access, cwd: &Path) -> bool {
    match call.work {
        Work::Read | Work::Search => true,
        Work::Edit => access >= Access::Edit && is_own_file(&call.target, call.name == "write", cwd),
        _ => {
            matches!(call.name.as_str(), "ask_person" | "tool_search")
                || call.name.starts_with(&format!("mcp__{MCP_NAME}__"))
        }
    }
}

fn is_own_file(target: &str, may_be_new: bool, cwd: &Path) -> bool {
    // pi expands these, and tries other spellings of a file that an edit does not find.
    let is_literal = !target.starts_with(['~', '@']) && !target.starts_with("file:");
    let path = resolve(cwd, target);
    let Some(existing) = path.ancestors().find(|each| each.symlink_metadata().is_ok()) else { return false };
    let (Ok(real), Ok(own)) = (dunce::canonicalize(existing), dunce::canonicalize(cwd)) else { return false };
    let real = real.join(path.strip_prefix(existing).unwrap_or(&path));
    let is_inside =
        real.strip_prefix(own).is_ok_and(|inside| inside.iter().all(|name| !name.eq_ignore_ascii_case(".git")));
    is_literal && is_inside && (may_be_new || existing == path)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn only_a_file_that_is_really_inside_its_folder_is_written_unasked() {
        let root = tempfile::tempdir().unwrap();
        let cwd = root.path().join("own");
        std::fs::create_dir(&cwd).unwrap();
        std::os::unix::fs::symlink(root.path(), cwd.join("up")).unwrap();
        std::os::unix::fs::symlink(root.path().join("absent"), cwd.join("dangling")).unwrap();
        let unasked = |path: &str, access| runs_unasked(&Call::new("", "write", path, Work::Edit), access, &cwd);
        assert!(
            unasked("a.txt", Access::Edit)
                && unasked("new/deep/a.txt", Access::Edit)
                && unasked("up/own/a.txt", Access::Edit)
        );
        assert!(!unasked("a.txt", Access::Ask));
        for outside in [
            "../a.txt",
            "new/../../a.txt",
            "/etc/a",
            "~/a",
            "file:///a",
            "up/a.txt",
            "dangling",
            ".git",
            "x/.git/config",
        ] {
            assert!(!unasked(outside, Access::Edit), "{outside}");
        }
    }
}
