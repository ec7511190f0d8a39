//! A project's to-dos, and who holds each.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use ts_rs::TS;

use super::{Caller, Party, Team};
use crate::{Refusal, Time, refuse, text};

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[ts(optional_fields)]
pub struct Todo {
    pub id: u32,
    pub project: PathBuf,
    pub text: String,
    /// The number of the helper that has it.
    pub holder: Option<u32>,
    /// What the holder said on marking it done.
    pub done: Option<String>,
    pub closed: Option<Time>,
}

impl Team {
    pub fn add_todo(&mut self, project: PathBuf, words: &str) -> Result<Todo, Refusal> {
        text::check_message("to-do", words)?;
        self.desk.last_todo += 1;
        let todo = Todo { id: self.desk.last_todo, project, text: words.to_owned(), ..Todo::default() };
        self.todos.insert(todo.id, todo.clone());
        Ok(todo)
    }

    pub fn close_todo(&mut self, caller: &Caller, id: u32, now: Time) -> Result<Todo, Refusal> {
        if let Some(holder) = self.todo(id)?.holder.filter(|&holder| !self.commands(caller, holder)) {
            refuse!("to-do {id} is with helper {holder}, which is not one of yours; its holder marks it with `done`");
        }
        let todo = self.todo(id)?;
        todo.closed = Some(now);
        Ok(todo.clone())
    }

    /// Closes a to-do, or marks it until the take if its holder has a worktree.
    pub fn mark_done(&mut self, caller: &Caller, id: u32, words: &str, now: Time) -> Result<Todo, Refusal> {
        text::check_message("note", words)?;
        // One that has carried on after a failed turn may finish what nobody else has taken up.
        caller.party.number().into_iter().for_each(|number| self.retake_todos(number));
        let holder = self.todo(id)?.holder;
        if !caller.is_person() && holder.map(Party::Helper).as_ref() != Some(&caller.party) {
            refuse!("to-do {id} was not handed to you");
        }
        let waits_for_take =
            holder.and_then(|holder| self.helpers.get(&holder)).is_some_and(|helper| helper.worktree.is_some());
        let todo = self.todo(id)?;
        (todo.done, todo.closed) = (Some(words.to_owned()), (!waits_for_take).then_some(now));
        Ok(todo.clone())
    }

    /// A helper's work has been taken, so what it marked is done.
    pub fn close_marked_todos(&mut self, number: u32, now: Time) {
        let marked = self.todos.values_mut().filter(|todo| todo.holder == Some(number) && todo.done.is_some());
        marked.for_each(|todo| todo.closed = Some(now));
    }

    /// What a helper is told of the to-dos that it holds, of those given. Empty if there are none.
    pub fn describe_todos(&self, number: u32, ids: &[u32]) -> String {
        let held = ids
            .iter()
            .filter_map(|id| self.todos.get(id))
            .filter(|todo| todo.holder == Some(number) && todo.done.is_none());
        let lines: String = held.map(|todo| format!("- to-do {}: {}\n", todo.id, todo.text)).collect();
        match lines.is_empty() {
            true => lines,
            false => {
                format!("These to-dos are yours. Call turnminder's `done` tool for each when it is done.\n{lines}\n")
            }
        }
    }

    pub(super) fn hand_todos(&mut self, number: u32, ids: &[u32]) -> Result<String, Refusal> {
        let (project, above) = (self.helper(number)?.project.clone(), self.ancestors(number));
        for &id in ids {
            let todo = self.todo(id)?;
            if todo.project != project {
                refuse!("to-do {id} belongs to another project, {}", todo.project.display());
            }
            // A lead may pass on what it holds itself.
            let passable = |holder: u32| {
                holder == number || (todo.done.is_none() && above.first() == Some(&Party::Helper(holder)))
            };
            if let Some(holder) = todo.holder.filter(|&holder| !passable(holder)) {
                refuse!("to-do {id} is not free: helper {holder} has it. Stop or finish that helper to free it");
            }
            todo.holder = Some(number);
            let own = &mut self.helper_mut(number)?.todos;
            own.retain(|known| *known != id);
            own.push(id);
        }
        Ok(self.describe_todos(number, ids))
    }

    /// A helper that carries on gets back those of its to-dos that are still free.
    pub(super) fn retake_todos(&mut self, number: u32) {
        let own = self.helpers.get(&number).map(|helper| helper.todos.clone()).unwrap_or_default();
        let free = self.todos.values_mut().filter(|todo| own.contains(&todo.id) && todo.holder.is_none());
        free.for_each(|todo| todo.holder = Some(number));
    }

    pub(super) fn give_back_todos(&mut self, number: u32, marked_too: bool) {
        let held = |todo: &&mut Todo| {
            todo.holder == Some(number) && todo.closed.is_none() && (marked_too || todo.done.is_none())
        };
        self.todos.values_mut().filter(held).for_each(|todo| (todo.holder, todo.done) = (None, None));
    }

    fn todo(&mut self, id: u32) -> Result<&mut Todo, Refusal> {
        let todo = self.todos.get_mut(&id).filter(|todo| todo.closed.is_none());
        todo.ok_or_else(|| Refusal(format!("there is no open to-do {id}; `turnminder todo list` shows them")))
    }
}
