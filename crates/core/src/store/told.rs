//! What each channel has told, so that neither a restart nor a second watcher tells it twice.

use anyhow::Result;
use rusqlite::{OptionalExtension, TransactionBehavior, params};
use turnminder_rules::Time;
use turnminder_rules::telling::{Ledger, Told};

use super::Store;

impl Store {
    /// Lets `decide` see and change the channel's entries for `keys`, with no other process in between.
    pub fn tell<T>(&mut self, channel: &str, keys: &[String], decide: impl FnOnce(&mut Ledger) -> T) -> Result<T> {
        let transaction = self.begin(TransactionBehavior::Immediate)?;
        let mut before = Ledger::new();
        for key in keys {
            let mut statement =
                transaction.prepare_cached("SELECT last, count FROM told WHERE channel = ? AND key = ?")?;
            let told =
                statement.query_row([channel, key], |row| Ok(Told { last: Time(row.get(0)?), count: row.get(1)? }));
            before.extend(told.optional()?.map(|told| (key.clone(), told)));
        }
        let mut after = before.clone();
        let value = decide(&mut after);
        for (key, told) in after.iter().filter(|(key, told)| before.get(*key) != Some(told)) {
            transaction
                .execute("REPLACE INTO told VALUES (?, ?, ?, ?)", params![channel, key, told.last.0, told.count])?;
        }
        transaction.commit()?;
        Ok(value)
    }
}
