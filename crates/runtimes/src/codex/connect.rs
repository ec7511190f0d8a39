//! Gives the person's sessions turnminder's tools. Codex reads MCP servers only from `config.toml`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use toml_edit::{DocumentMut, Value};

use super::ABOUT;
use crate::added::MARK;
use crate::drive::MCP_NAME;
use crate::{Site, files};

pub fn config_file(home: &Path) -> PathBuf {
    home.join("config.toml")
}

/// The models that the person's settings name.
pub fn configured_models(home: &Path) -> Vec<String> {
    let config: DocumentMut = read(&config_file(home)).ok().and_then(|text| text.parse().ok()).unwrap_or_default();
    let profiles = config
        .get("profiles")
        .and_then(|profiles| profiles.as_table_like())
        .into_iter()
        .flat_map(|profiles| profiles.iter());
    let tables = std::iter::once(config.as_item()).chain(profiles.map(|(_, profile)| profile));
    tables.filter_map(|table| table.get("model")?.as_str().map(String::from)).collect()
}

pub fn add(site: &Site) -> Result<Vec<PathBuf>> {
    let path = config_file(&ABOUT.own_home(site));
    let old = read(&path)?;
    if old.contains(&table(site)) {
        return Ok(Vec::new());
    }
    let new = without_table(&old, site, &path)? + &table(site);
    if new.parse::<DocumentMut>().is_err() {
        bail!(
            "{} has an MCP server called {MCP_NAME} already, or is not valid TOML; it was left as it is",
            path.display()
        );
    }
    files::replace(&path, &new)?;
    Ok(vec![path])
}

pub fn remove(site: &Site) -> Result<Vec<PathBuf>> {
    let path = config_file(&ABOUT.own_home(site));
    let old = read(&path)?;
    let new = without_table(&old, site, &path)?;
    if new == old {
        return Ok(Vec::new());
    }
    if new.is_empty() && !path.is_symlink() {
        std::fs::remove_file(&path)?;
    } else {
        files::replace(&path, &new)?;
    }
    Ok(vec![path])
}

/// Appended as text, so that taking it out again leaves every other byte as it was.
fn table(site: &Site) -> String {
    let program = Value::from(site.program.to_string_lossy().as_ref());
    let passed = r#"["XDG_CONFIG_HOME", "XDG_DATA_HOME", "CODEX_HOME"]"#;
    format!("\n[mcp_servers.{MCP_NAME}] # {MARK}\ncommand = {program}\nargs = [\"mcp\"]\nenv_vars = {passed}\n")
}

fn without_table(text: &str, site: &Site, path: &Path) -> Result<String> {
    if !text.contains(MARK) {
        return Ok(text.to_owned());
    }
    let mut config: DocumentMut = text.parse().with_context(|| format!("{} is not valid TOML", path.display()))?;
    let ours = config.get_mut("mcp_servers").and_then(|servers| servers.as_table_like_mut()?.remove(MCP_NAME));
    // Codex or the person may have added to our table, or the program may have moved.
    let untouched =
        text.contains(&table(site)) && ours.is_some_and(|ours| ours.as_table().is_some_and(|table| table.len() == 3));
    Ok(if untouched { text.replacen(&table(site), "", 1) } else { config.to_string() })
}

fn read(path: &Path) -> Result<String> {
    match std::fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        other => other.with_context(|| format!("cannot read {}", path.display())),
    }
}
