//! What becomes of a helper's work: `take`, `finish`, `keep` and `forget`.

use std::fs::File;

use anyhow::{Result, bail};
use turnminder_rules::action::{Done, Failure, Target};
use turnminder_rules::fleet::helper_id;
use turnminder_rules::notice::Button;
use turnminder_rules::team::{Helper, Phase};
use turnminder_rules::{Action, Reply, text};

use super::Act;
use crate::keeper;
use crate::worktree::{self, Taken};

impl Act<'_> {
    /// The helper as it is once no other take or finish of it, or into its checkout, is under way.
    fn lock_work(&self, target: &Target, deed: &str) -> Result<(File, Helper)> {
        let helper = self.helper(target)?;
        let lock =
            self.core.places().lock_file(&format!("work-{}", text::fingerprint(&helper.project.to_string_lossy())))?;
        lock.lock()?;
        Ok((lock, self.core.team()?.check_at_rest(self.caller, helper.number, deed)?))
    }

    pub(super) fn take(&self, target: &Target) -> Result<Reply> {
        let (_lock, helper) = self.lock_work(target, "take")?;
        let into = helper.worktree.as_ref().map(|worktree| &worktree.origin.work_tree);
        if let Some(lead) = self.team.helpers.values().find(|lead| lead.worktree.is_some() && Some(&lead.cwd) == into) {
            worktree::commit_work(lead)?;
        }
        let (work, commit, files) = match worktree::take(&helper)? {
            Taken::Landed { work, commit, files } => (work, commit, files),
            Taken::Nothing { work, tip } => (work, tip, Vec::new()),
            Taken::Conflict { files, can_send_back } => {
                let action = Action::Take { agent: Target(helper_id(helper.number)), send_back: Some(true) };
                let remedy = if can_send_back {
                    format!("`turnminder helper take {} --send-back` has the helper resolve it", helper.number)
                } else {
                    "Tell it what has changed".into()
                };
                let message = format!(
                    "its work conflicts with the branch in {}. Nothing was taken. {remedy}",
                    text::list(&files, 20)
                );
                bail!(Failure { message, offer: can_send_back.then(|| Button::act("Send back to resolve", action)) });
            }
        };
        // Also when nothing was new, since a take that was killed after landing has left this undone.
        self.core.change(|team, now| {
            let helper = team.helper_mut(helper.number)?;
            if let Some(worktree) = &mut helper.worktree {
                worktree.takes.push((work, commit.clone()));
                worktree.takes.dedup();
                worktree.conflicted.clear();
            }
            helper.snapshot = None;
            helper.outcome.iter_mut().for_each(|outcome| outcome.for_person = false);
            let number = helper.number;
            team.close_marked_todos(number, now);
            Ok(())
        })?;
        if files.is_empty() {
            bail!("there is nothing to take: the branch has all of {}'s work", helper.label());
        }
        let message =
            format!("Took {} from {}: {}.", text::count(files.len(), "file"), helper.label(), text::list(&files, 10));
        Ok(Reply::Done(Done { message, commit: Some(commit), files: Some(files), ..Done::default() }))
    }

    pub(super) fn send_back(&self, target: &Target) -> Result<Reply> {
        let (lock, helper) = self.lock_work(target, "send a conflict back to")?;
        self.team.clone().say(
            self.caller,
            helper.number,
            "A trial, before its worktree is touched.",
            &[],
            turnminder_os::now(),
        )?;
        let files = worktree::send_back(&helper)?;
        drop(lock);
        if files.is_empty() {
            return Ok(Reply::done("The branch merged into its worktree with no conflict; take it again."));
        }
        let words = format!(
            "The branch that you were cut from has moved on, and has been merged into your folder. These files now have \
             conflict markers: {}. Resolve them so that both sides' changes hold, and report. You need not commit.",
            files.join(", "),
        );
        let letter = self.core.change(|team, now| {
            team.helper_mut(helper.number)?
                .worktree
                .iter_mut()
                .for_each(|worktree| worktree.conflicted.extend(files.clone()));
            team.say(self.caller, helper.number, &words, &[], now)
        })?;
        self.follow_letter(helper.number, letter)
    }

    pub(super) fn finish(&self, target: &Target, drop_work: bool) -> Result<Reply> {
        let helper = self.helper(target)?;
        if helper.phase == Phase::Finished {
            // A finish that was killed may have left the worktree.
            return Ok(finished(&helper, self.caller.is_person().then(|| worktree::remove(&helper)).flatten()));
        }
        let (_lock, _) = self.lock_work(target, "finish")?;
        let helper = self.core.team()?.check_finish(self.caller, helper.number)?;
        if let Some(guest) = self
            .team
            .helpers
            .values()
            .find(|other| helper.worktree.is_some() && other.number != helper.number && other.uses(&helper.cwd))
        {
            bail!("{} works in or was cut from its worktree; finish that one first", guest.label());
        }
        let has_repository = helper.worktree.as_ref().is_some_and(|worktree| worktree.origin.git_dir.is_dir());
        let check_taken = || {
            let unsaved = if has_repository && !drop_work { worktree::unsaved(&helper)? } else { Vec::new() };
            if unsaved.is_empty() {
                return Ok(());
            }
            let message = format!(
                "{} has work that was not taken: {}. Take it, or drop it when you finish (--drop)",
                helper.label(),
                text::list(&unsaved, 20)
            );
            let action = Action::Finish { agent: Target(helper_id(helper.number)), drop: Some(true) };
            bail!(Failure { message, offer: Some(Button::act("Finish without it", action)) })
        };
        check_taken()?;
        if helper.keeper.is_some() {
            self.dismiss_keeper(helper.number)?;
            // A command that it left running could write until just now.
            check_taken()?;
        }
        let saved = has_repository.then(|| worktree::save(&helper)).transpose()?;
        self.core.change(|team, now| team.finish(self.caller, helper.number, saved.clone(), now))?;
        let helper = Helper { saved, ..helper };
        let stays = if has_repository {
            worktree::remove(&helper)
        } else {
            helper.worktree.as_ref().map(|_| "its repository is gone".into())
        };
        let _ = std::fs::remove_file(self.core.places().data.join("locks").join(keeper::lock_name(helper.number)));
        Ok(finished(&helper, stays))
    }

    pub(super) fn keep(&self, target: &Target) -> Result<Reply> {
        let helper = self.helper(target)?;
        self.core
            .change(|team, _| team.own_mut(self.caller, helper.number, "keep").map(|helper| helper.kept = true))?;
        Ok(Reply::done(format!("{} is kept, with no more reminders until it has worked again.", helper.label())))
    }

    pub(super) fn forget(&self, target: &Target) -> Result<Reply> {
        let helper = self.helper(target)?;
        if helper.is_open() {
            bail!("{} is not finished; finish it first, which saves its work", helper.label());
        }
        if !self.caller.is_person() && helper.dispatcher() != self.caller.party {
            bail!("you cannot forget {}: it was not your own helper", helper.label());
        }
        self.core.write(|store| store.forget(&helper, turnminder_os::now()))?;
        let saved = helper.saved.as_ref().map(|name| format!(" Its work stays under {name}.")).unwrap_or_default();
        Ok(Reply::done(format!("Forgot {}.{saved}", helper.label())))
    }
}

fn finished(helper: &Helper, stays: Option<String>) -> Reply {
    let saved = helper.saved.as_ref().map(|name| format!(" Its work is saved as {name}.")).unwrap_or_default();
    let stays =
        stays.map(|why| format!(" Its worktree stays at {}, since {why}.", helper.cwd.display())).unwrap_or_default();
    Reply::Done(Done {
        message: format!("Finished {}.{saved}{stays}", helper.label()),
        saved: helper.saved.clone(),
        ..Done::default()
    })
}
