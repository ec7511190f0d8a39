//! SQLite in WAL mode: the truth about helpers, mail, questions, to-dos, history and what has been told.
//!
//! Rows hold the JSON of the types in `turnminder_rules::team`. Only open rows are ever loaded together, so the cost
//! of a change does not grow with what is finished.

mod history;
mod told;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use turnminder_rules::team::{Helper, Team, Todo};
use turnminder_rules::{Refusal, Time};

pub use self::history::Observation;
use crate::Places;

const VERSION: u32 = 1;
const SCHEMA: &str = include_str!("store/schema.sql");
const DAMAGED: &str = "damaged-";
const LOG_LIMIT: u64 = 256 << 10;

pub struct Store {
    connection: Connection,
    places: Places,
    /// Tells this file from one that has since taken its place.
    born: Option<SystemTime>,
}

/// The store was written by a later turnminder, and is left alone.
#[derive(Debug)]
pub struct TooNew;

/// Runs `work` on the store, opening it if need be. A damaged store is kept aside, and a new one takes its place.
pub fn using<T>(
    slot: &mut Option<Store>,
    places: &Places,
    durable: bool,
    work: impl FnOnce(&mut Store) -> Result<T>,
) -> Result<T> {
    let store =
        slot.take().filter(|store| store.born == birth(places)).map_or_else(|| Store::open(places, durable), Ok);
    let (born, outcome) = match store {
        Ok(store) => (store.born, work(slot.insert(store))),
        Err(error) => (birth(places), Err(error)),
    };
    outcome.map_err(|error| {
        let code = error.downcast_ref::<rusqlite::Error>().map(rusqlite::Error::sqlite_error_code);
        if matches!(code, Some(Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)))
            || error.is::<serde_json::Error>()
        {
            let kept = keep_aside(places, born);
            *slot = None;
            return kept.map_or_else(
                |failure| failure,
                |()| anyhow!("the store was damaged and has been kept aside; try again"),
            );
        }
        if code.is_some() { error.context(format!("cannot use {}", places.store().display())) } else { error }
    })
}

/// The damaged stores that have been kept aside.
pub fn kept_aside(places: &Places) -> Vec<PathBuf> {
    let is_kept = |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(DAMAGED));
    turnminder_runtimes::files::list(&places.data).filter(is_kept).collect()
}

fn keep_aside(places: &Places, born: Option<SystemTime>) -> Result<()> {
    let lock = places.lock_file("store")?;
    lock.lock()?;
    if birth(places) != born {
        return Ok(());
    }
    let folder = places.data.join(format!("{DAMAGED}{}", turnminder_os::now().0));
    std::fs::create_dir(&folder).context("the store is damaged, and cannot be moved aside")?;
    for name in ["store.sqlite-wal", "store.sqlite-shm", "store.sqlite"] {
        let _ = std::fs::rename(places.data.join(name), folder.join(name));
    }
    tracing::error!("the store was damaged and has been kept aside");
    places.ring();
    Ok(())
}

fn birth(places: &Places) -> Option<SystemTime> {
    places.store().metadata().ok().map(|metadata| metadata.created().unwrap_or(SystemTime::UNIX_EPOCH))
}

impl Store {
    fn open(places: &Places, durable: bool) -> Result<Store> {
        let made = turnminder_os::make_private_folder(&places.bell_folder());
        made.with_context(|| format!("cannot make {}", places.bell_folder().display()))?;
        let mut connection = Connection::open(places.store())?;
        // SQLite's own handler sleeps for ever longer, which lets a busy writer starve the rest.
        connection.busy_handler(Some(|tries| {
            std::thread::sleep(Duration::from_millis(1));
            tries < 15_000
        }))?;
        if version(&connection)? == 0 {
            // Switching to WAL does not wait for a rival, so the first openers take turns.
            let lock = places.lock_file("store")?;
            lock.lock()?;
            connection.pragma_update(None, "journal_mode", "WAL")?;
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            if version(&transaction)? == 0 {
                transaction.execute_batch(SCHEMA)?;
                transaction.pragma_update(None, "user_version", VERSION)?;
            }
            transaction.commit()?;
        }
        // A checkpoint at every exit would triple what a short command waits for the disk.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        connection.pragma_update(None, "synchronous", if durable { "FULL" } else { "NORMAL" })?;
        connection.execute_batch(
            "PRAGMA cache_size = -512; PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 1048576;",
        )?;
        Ok(Store { connection, places: places.clone(), born: birth(places) })
    }

    fn begin(&mut self, behavior: TransactionBehavior) -> Result<Transaction<'_>> {
        let transaction = self.connection.transaction_with_behavior(behavior)?;
        version(&transaction)?;
        Ok(transaction)
    }

    pub fn team(&mut self) -> Result<Team> {
        load_team(&*self.begin(TransactionBehavior::Deferred)?)
    }

    /// Saves what `rule` makes of the team, unless it refuses. `rule` gets the team as it was, and a copy to change.
    pub fn change<T>(&mut self, rule: impl FnOnce(&Team, &mut Team) -> Result<T, Refusal>) -> Result<T> {
        let transaction = self.begin(TransactionBehavior::Immediate)?;
        let before = load_team(&transaction)?;
        let mut after = before.clone();
        let value = rule(&before, &mut after)?;
        if after != before {
            save(&transaction, "helpers", &before.helpers, &after.helpers, Helper::is_open)?;
            save(&transaction, "letters", &before.letters, &after.letters, |_| true)?;
            save(&transaction, "questions", &before.questions, &after.questions, |_| true)?;
            save(&transaction, "todos", &before.todos, &after.todos, |todo| todo.closed.is_none())?;
            save(&transaction, "desk", &[(0, &before.desk)].into(), &[(0, &after.desk)].into(), |_| true)?;
            history::note_helpers(&transaction, &before, &after)?;
            transaction.commit()?;
            self.places.ring();
        }
        Ok(value)
    }

    /// Any helper, finished or not.
    pub fn helper(&mut self, number: u32) -> Result<Option<Helper>> {
        Ok(bodies(&self.connection, "SELECT body FROM helpers WHERE id = ?", [number])?.pop())
    }

    /// The latest of the helpers that are finished.
    pub fn finished_helpers(&mut self, limit: u32) -> Result<Vec<Helper>> {
        bodies(&self.connection, "SELECT body FROM helpers WHERE NOT open ORDER BY id DESC LIMIT ?", [limit])
    }

    pub fn closed_todos(&mut self, limit: u32) -> Result<Vec<Todo>> {
        bodies(&self.connection, "SELECT body FROM todos WHERE NOT open ORDER BY id DESC LIMIT ?", [limit])
    }

    pub fn forget(&mut self, helper: &Helper, now: Time) -> Result<()> {
        // Its transcript stays, and would pass for that of an ended peer.
        if let Some(session) = &helper.engine.session {
            self.put_note(&format!("forgotten {session}"), &true, true, now)?;
        }
        self.connection.execute("DELETE FROM helpers WHERE id = ? AND NOT open", [helper.number])?;
        Ok(())
    }

    pub fn is_forgotten(&mut self, session: &str) -> Result<bool> {
        Ok(self.note(&format!("forgotten {session}"))?.unwrap_or_default())
    }

    /// A small value that is not the team's, such as a receipt. Notes expire with the history.
    pub fn note<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>> {
        Ok(bodies(&self.connection, "SELECT body FROM notes WHERE key = ?", [key])?.pop())
    }

    /// Returns false if there was one already and it is not to be `replaced`.
    pub fn put_note(&mut self, key: &str, value: &impl Serialize, replaced: bool, now: Time) -> Result<bool> {
        let sql = format!("INSERT OR {} INTO notes VALUES (?, ?, ?)", if replaced { "REPLACE" } else { "IGNORE" });
        Ok(self.connection.execute(&sql, params![key, now.0, serde_json::to_string(value)?])? > 0)
    }

    pub fn check(&mut self) -> Result<()> {
        let verdict: String = self.connection.query_row("PRAGMA quick_check", [], |row| row.get(0))?;
        if verdict != "ok" {
            bail!("SQLite finds it damaged: {verdict}");
        }
        self.team().map(drop)
    }
}

/// The next process to open the store reads the whole log, so the last one out empties a long one.
impl Drop for Store {
    fn drop(&mut self) {
        let is_long = self.places.data.join("store.sqlite-wal").metadata().is_ok_and(|log| log.len() > LOG_LIMIT);
        let is_ours = self.born == birth(&self.places);
        let _ = self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, !(is_long && is_ours));
    }
}

fn version(connection: &Connection) -> Result<u32> {
    let version = connection.prepare_cached("PRAGMA user_version")?.query_row([], |row| row.get(0))?;
    if version > VERSION { Err(TooNew.into()) } else { Ok(version) }
}

fn load_team(connection: &Connection) -> Result<Team> {
    Ok(Team {
        helpers: load(connection, "helpers")?,
        letters: load(connection, "letters")?,
        questions: load(connection, "questions")?,
        todos: load(connection, "todos")?,
        desk: load(connection, "desk")?.remove(&0).unwrap_or_default(),
    })
}

fn load<T: DeserializeOwned>(connection: &Connection, table: &str) -> Result<BTreeMap<u32, T>> {
    let mut statement = connection.prepare_cached(&format!("SELECT id, body FROM {table} WHERE open"))?;
    let rows =
        statement.query_and_then([], |row| Ok((row.get(0)?, serde_json::from_slice(row.get_ref(1)?.as_bytes()?)?)))?;
    rows.collect()
}

fn bodies<T: DeserializeOwned>(
    connection: &Connection,
    sql: &str,
    parameters: impl rusqlite::Params,
) -> Result<Vec<T>> {
    let mut statement = connection.prepare_cached(sql)?;
    statement.query_and_then(parameters, |row| Ok(serde_json::from_slice(row.get_ref(0)?.as_bytes()?)?))?.collect()
}

fn save<T: Serialize + PartialEq>(
    connection: &Connection,
    table: &str,
    before: &BTreeMap<u32, T>,
    after: &BTreeMap<u32, T>,
    is_open: impl Fn(&T) -> bool,
) -> Result<()> {
    for id in before.keys().filter(|id| !after.contains_key(id)) {
        connection.prepare_cached(&format!("DELETE FROM {table} WHERE id = ?"))?.execute([id])?;
    }
    for (id, row) in after.iter().filter(|(id, row)| before.get(id) != Some(row)) {
        // Not a `serde_json::Error` any more, which would read as damage.
        let body = serde_json::to_string(row).map_err(|error| anyhow!("that cannot be stored: {error}"))?;
        connection.prepare_cached(&format!("REPLACE INTO {table} VALUES (?, ?, ?)"))?.execute(params![
            id,
            is_open(row),
            body
        ])?;
    }
    Ok(())
}

impl std::fmt::Display for TooNew {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("the store was written by a newer turnminder; upgrade this one to use helpers")
    }
}

impl std::error::Error for TooNew {}
