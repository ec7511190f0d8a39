//! Changes one value in `config.toml`, and keeps the rest of the file as the person wrote it.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use toml_edit::{Array, DocumentMut, Item, Table, TableLike};
use turnminder_rules::Settings;
use turnminder_runtimes::files;

use super::read;
use super::slot::slot;
use crate::Places;

/// Sets one value from the words that a person typed, or with none goes back to the default.
pub fn set(places: &Places, key: &str, typed: Option<&str>) -> Result<()> {
    let mut scratch = Settings::default();
    let slot = slot(&mut scratch, key).map_err(|error| anyhow!("{key}: {error}"))?;
    let value = typed.map(|typed| slot.value_of(typed.trim())).transpose()?;
    if let Some(value) = &value {
        slot.read(&Item::Value(value.clone())).map_err(|error| anyhow!("{key}: {error}"))?;
    }
    edit(places, |document| {
        match (value, document.get_mut(key).and_then(Item::as_value_mut)) {
            (Some(mut new), Some(old)) => {
                *new.decor_mut() = old.decor().clone();
                *old = new;
            }
            (Some(new), None) => document[key] = Item::Value(new),
            // The default is written out, since removing the key would take the comments above it too.
            (None, Some(old)) => {
                let default = self::slot(&mut Settings::default(), key).and_then(|slot| slot.value_of(&slot.show()))?;
                *old =
                    default.decorated(" ", old.decor().suffix().and_then(|suffix| suffix.as_str()).unwrap_or_default());
            }
            (None, None) => {}
        }
        Ok(())
    })
}

/// Adds a command to a project's `allow` or `allow_longer`.
pub fn remember(places: &Places, project: &Path, list: &str, command: &str) -> Result<()> {
    edit(places, |document| {
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        let projects = table_mut(document.entry("projects").or_insert(Item::Table(implicit)))?;
        let known = projects.iter().map(|(key, _)| key.to_owned()).find(|key| places.expand(key) == project);
        let table = table_mut(
            projects.entry(&known.unwrap_or(project.to_string_lossy().into())).or_insert(toml_edit::table()),
        )?;
        let commands = table
            .entry(list)
            .or_insert(toml_edit::value(Array::new()))
            .as_array_mut()
            .with_context(|| format!("{list} is not a list"))?;
        if commands.iter().all(|known| known.as_str() != Some(command)) {
            commands.push(command);
        }
        Ok(())
    })
}

fn edit(places: &Places, change: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<()> {
    let lock = places.lock_file("settings")?;
    lock.lock()?;
    let parsed = read(&places.config)?.parse::<DocumentMut>();
    let mut document =
        parsed.with_context(|| format!("{} is not valid TOML, so it was left as it is", places.config.display()))?;
    change(&mut document)?;
    files::replace(&places.config, &document.to_string())?;
    places.ring();
    Ok(())
}

fn table_mut(item: &mut Item) -> Result<&mut dyn TableLike> {
    item.as_table_like_mut().context("`projects` in the settings is not a table of tables")
}
