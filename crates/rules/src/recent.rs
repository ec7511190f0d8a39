//! What an agent has worked on, over a sliding window of turns.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

pub const TURNS: u32 = 4;
/// Bounds one list, since a single turn can run for days.
const ENTRIES: usize = 1000;

/// An entry of turn T lasts through T+3. Seeing it again renews its turn and keeps its place.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Window<T>(Vec<(T, u32)>);

impl<T: PartialEq> Window<T> {
    pub fn see(&mut self, entry: T, turn: u32) {
        if let Some((_, seen)) = self.0.iter_mut().rfind(|(known, _)| *known == entry) {
            *seen = turn;
            return;
        }
        if self.0.len() == ENTRIES {
            self.0.remove(0);
        }
        self.0.push((entry, turn));
    }

    pub fn slide_to(&mut self, turn: u32) {
        self.0.retain(|(_, seen)| seen + TURNS > turn);
    }

    pub fn entries(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(|(entry, _)| entry)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct Recent {
    pub read: Vec<PathBuf>,
    pub surfaced: Vec<PathBuf>,
    pub edited: Vec<PathBuf>,
    pub calls: Vec<CallView>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct CallView {
    pub name: String,
    pub target: String,
}
