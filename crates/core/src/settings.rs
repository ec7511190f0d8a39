//! Reads and edits `config.toml`. A bad value is named and its default applies; nothing here stops the program.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, Value};
use turnminder_rules::action::{SettingView, SettingsView};
use turnminder_rules::settings::ProjectSettings;
use turnminder_rules::time::{parse_duration, show_duration};
use turnminder_rules::{Settings, fleet, notice::NoticeKind};
use turnminder_runtimes::files;

use crate::Places;

const FILE_LIMIT: u64 = 1 << 20;

enum Slot<'a> {
    Length(&'a mut Duration),
    Count(&'a mut u32),
    Switch(&'a mut bool),
    Words(&'a mut Vec<String>),
    Kinds(&'a mut Vec<NoticeKind>),
}

fn slots(settings: &mut Settings) -> [(&'static str, Slot<'_>, &'static str); 20] {
    use Slot::*;
    [
        ("ask_every", Length(&mut settings.ask_every), "Repeat a notice that blocks an agent this often; 0 is once"),
        ("idle_after", Length(&mut settings.idle_after), "Tell me of a helper that has been idle this long"),
        ("idle_every", Length(&mut settings.idle_every), "Repeat that this often; 0 is once"),
        ("idle_repeats", Count(&mut settings.idle_repeats), "At most this many times; 0 is no limit"),
        (
            "quiet_after",
            Length(&mut settings.quiet_after),
            "Tell me of a working helper that has been silent this long",
        ),
        ("long_turn", Length(&mut settings.long_turn), "Tell me when a session's turn of at least this length ends"),
        ("mute", Kinds(&mut settings.mute), "Kinds of notice that I never want"),
        ("bash_timeout", Length(&mut settings.bash_timeout), "End a helper's command after this long, from 5s to 30m"),
        ("sleep_after", Length(&mut settings.sleep_after), "Free an idle helper's memory after this long"),
        ("working", Count(&mut settings.working), "Helpers at work at once; 0 is no limit"),
        ("kept", Count(&mut settings.kept), "Unfinished helpers of one kind in a project; 0 is no limit"),
        ("max_depth", Count(&mut settings.max_depth), "Levels of helpers below me or a session; 0 is no limit"),
        (
            "unattended_turns",
            Count(&mut settings.unattended_turns),
            "Ask me after this many turns of a helper without me",
        ),
        ("agents_may_dispatch", Switch(&mut settings.agents_may_dispatch), "Agents may start helpers"),
        ("stale_after", Length(&mut settings.stale_after), "A session with no sign of life this long reads unknown"),
        ("only_named", Switch(&mut settings.only_named), "Show only sessions in the folders under [peers]"),
        ("start_at_login", Switch(&mut settings.start_at_login), "Start turnminder when I log in"),
        ("hosts", Words(&mut settings.hosts), "Other machines to watch, as ssh knows them"),
        ("on_notice", Words(&mut settings.on_notice), "A command that gets each notice as JSON"),
        ("on_notice_text", Switch(&mut settings.on_notice_text), "That command gets the notice's text too"),
    ]
}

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

fn slot<'a>(settings: &'a mut Settings, key: &str) -> Result<Slot<'a>> {
    slots(settings)
        .into_iter()
        .find(|(name, ..)| *name == key)
        .map(|(_, slot, _)| slot)
        .context("there is no such setting")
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

fn table_mut(item: &mut Item) -> Result<&mut dyn TableLike> {
    item.as_table_like_mut().context("`projects` in the settings is not a table of tables")
}

impl Slot<'_> {
    fn read(self, item: &Item) -> Result<()> {
        let plain = item.as_str().map_or_else(
            || item.as_value().map(|value| value.clone().decorated("", "").to_string()),
            |text| Some(text.into()),
        );
        let plain = plain.context("this should be a value, not a table")?;
        let words = || -> Result<Vec<String>> {
            let each = item.as_array().map(|array| array.iter().map(|word| word.as_str().map(String::from)).collect());
            each.flatten().context("this should be a list of words in quotes, such as [\"a\", \"b\"]")
        };
        match self {
            Slot::Length(length) => *length = parse_duration(&plain)?,
            Slot::Count(count) => {
                *count = item
                    .as_integer()
                    .map_or(plain.trim().parse().ok(), |number| number.try_into().ok())
                    .with_context(|| format!("{plain} is not a whole number"))?;
            }
            Slot::Switch(switch) => {
                *switch = plain
                    .trim()
                    .to_lowercase()
                    .parse()
                    .ok()
                    .with_context(|| format!("{plain} is neither true nor false"))?
            }
            Slot::Words(list) => *list = words()?,
            Slot::Kinds(kinds) => {
                let kind = |word: String| serde_json::from_value(word.into()).map_err(|error| anyhow!("{error}"));
                *kinds = words()?.into_iter().map(kind).collect::<Result<_>>()?;
            }
        }
        Ok(())
    }

    /// As a person types it into the window, and as [`Slot::value_of`] reads it.
    fn show(&self) -> String {
        match self {
            Slot::Length(length) => show_duration(**length),
            Slot::Count(count) => count.to_string(),
            Slot::Switch(switch) => switch.to_string(),
            Slot::Words(words) => shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default(),
            Slot::Kinds(kinds) => kinds.iter().map(fleet::word).collect::<Vec<_>>().join(" "),
        }
    }

    fn value_of(&self, typed: &str) -> Result<Value> {
        Ok(match self {
            Slot::Length(_) => typed.into(),
            Slot::Count(_) | Slot::Switch(_) => typed.parse().unwrap_or_else(|_| typed.into()),
            Slot::Words(_) | Slot::Kinds(_) => {
                let words = shlex::split(typed).context("a quote is not closed")?;
                words.iter().map(|word| word.trim_end_matches(',')).collect()
            }
        })
    }
}
