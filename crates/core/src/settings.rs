//! Reads `config.toml`. A bad value is named and its default applies; nothing here stops the program.

mod edit;
mod slot;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use toml_edit::{DocumentMut, Item, TableLike};
use turnminder_rules::Settings;
use turnminder_rules::action::{SettingView, SettingsView};
use turnminder_rules::settings::ProjectSettings;

pub use self::edit::{remember, set};
use self::slot::{Slot, slot, slots};
use crate::Places;

const FILE_LIMIT: u64 = 1 << 20;

pub fn load(places: &Places) -> (Settings, Vec<String>) {
    let (mut settings, mut problems) = (Settings::default(), Vec::new());
    let text = read(&places.config).unwrap_or_else(|error| {
        problems.push(format!("{error:#}"));
        String::new()
    });
    for (key, item) in salvage(&text, &mut problems).iter() {
        let outcome = match key {
            "peers" => read_peers(item, places, &mut settings, &mut problems),
            "projects" => read_projects(item, places, &mut settings, &mut problems),
            _ => slot(&mut settings, key).and_then(|slot| slot.read(item)),
        };
        problems.extend(outcome.err().map(|error| format!("{key}: {error}; the default applies")));
    }
    if settings.bash_timeout.is_zero() {
        settings.bash_timeout = Settings::default().bash_timeout;
    }
    let unfit = settings
        .hosts
        .extract_if(.., |host| host.is_empty() || host.starts_with('-') || host.contains(char::is_whitespace));
    problems.extend(unfit.map(|host| format!("hosts: \"{host}\" is not a host's name; it is left out")));
    (settings, problems.into_iter().map(|problem| format!("{}: {problem}", places.config.display())).collect())
}

pub fn view(places: &Places) -> SettingsView {
    let ((mut current, problems), mut defaults) = (load(places), Settings::default());
    let view = |((key, value, about), (_, default, _)): ((&str, Slot, &str), (_, Slot, _))| SettingView {
        key: key.into(),
        value: value.show(),
        default: default.show(),
        about: about.into(),
    };
    let settings = slots(&mut current).into_iter().zip(slots(&mut defaults)).map(view).collect();
    SettingsView { path: places.config.clone(), settings, problems }
}

fn read(path: &Path) -> Result<String> {
    match path.metadata() {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(String::new()),
        Ok(metadata) if metadata.len() > FILE_LIMIT => bail!("the file is over the limit of 1 MiB"),
        _ => {
            let bytes = std::fs::read(path).context("cannot read it")?;
            Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
        }
    }
}

/// Leaves out the lines that are not TOML, so that one typo does not cost every other setting.
fn salvage(text: &str, problems: &mut Vec<String>) -> DocumentMut {
    let mut lines: Vec<&str> = text.lines().collect();
    for _ in 0..20 {
        let text = lines.join("\n");
        let error = match text.parse::<DocumentMut>() {
            Ok(document) => return document,
            Err(error) => error,
        };
        let offset = error.span().map_or(0, |span| span.start).min(text.len());
        let index = text.as_bytes()[..offset].iter().filter(|&&byte| byte == b'\n').count();
        let Some(index) = (0..=index).rev().find(|&index| lines.get(index).is_some_and(|line| !line.trim().is_empty()))
        else {
            break;
        };
        let (line, cause) = (lines[index].trim(), error.message().replace('\n', ", "));
        problems.push(format!(
            "line {}, `{}`: {cause}; it is left out",
            index + 1,
            turnminder_rules::text::line(line, 60)
        ));
        // The keys below a broken heading must not fall to the table above it.
        let table_end =
            (index + 1..lines.len()).find(|&next| lines[next].trim().starts_with('[')).unwrap_or(lines.len());
        lines[index..if line.starts_with('[') { table_end } else { index + 1 }].fill("");
    }
    DocumentMut::new()
}

fn read_peers(item: &Item, places: &Places, settings: &mut Settings, problems: &mut Vec<String>) -> Result<()> {
    for (name, folder) in table(item)?.iter() {
        match folder.as_str().filter(|folder| folder.starts_with('~') || Path::new(folder).is_absolute()) {
            Some(folder) => settings.peers.push((name.to_owned(), places.expand(folder))),
            None => problems.push(format!(
                "peers.{name}: this should be a folder, such as \"~/code/api\"; other settings go above [peers]"
            )),
        }
    }
    Ok(())
}

fn read_projects(item: &Item, places: &Places, settings: &mut Settings, problems: &mut Vec<String>) -> Result<()> {
    for (folder, entries) in table(item)?.iter() {
        let mut project = ProjectSettings::default();
        for (key, item) in table(entries)?.iter() {
            let outcome = match key {
                "bash_timeout" => Slot::Length(project.bash_timeout.insert(Duration::ZERO)).read(item),
                "copy" => Slot::Words(&mut project.copy).read(item),
                "allow" => Slot::Words(&mut project.allow).read(item),
                "allow_longer" => Slot::Words(&mut project.allow_longer).read(item),
                "setup" => item
                    .as_str()
                    .map(|line| project.setup = Some(line.to_owned()))
                    .context("this should be a command line in quotes"),
                _ => Err(anyhow!("there is no such setting of a project")),
            };
            problems.extend(outcome.err().map(|error| format!("projects.\"{folder}\".{key}: {error}")));
        }
        settings.projects.insert(places.expand(folder), project);
    }
    Ok(())
}

fn table(item: &Item) -> Result<&dyn TableLike> {
    item.as_table_like().context("this should be a table")
}
