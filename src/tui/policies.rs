//! Making a standing policy from a case, and the list in which policies are revoked.

use crossterm::event::{KeyCode, KeyEvent};

use super::dialogs::{FIELDS, PolicyForm, PolicyList};
use super::input::Input;
use super::model::{Ask, Content, Effect, Mode, Model, Overlay};
use crate::domain::value::error::Result;
use crate::operator::{PolicyDraft, PolicyRow, Preview, Tone};
use crate::render::keymap::{self, Action, Motion};

impl Model {
    pub(super) fn draft_policy(&mut self) {
        match self.open.as_ref().and_then(|open| open.page.policy.clone()) {
            Some(Ok(base)) => {
                let inputs =
                    [&base.when, &base.count, &base.total, &base.lasts, &base.reason].map(|text| Input::with(text));
                self.mode =
                    Mode::Policy(PolicyForm { base, inputs, focus: 0, previewed: None, wants_yes: false }.into());
            }
            Some(Err(error)) => self.say(Tone::Warning, error.in_full()),
            None => self.say(Tone::Warning, "A policy is made from a confirmation."),
        }
    }

    pub(super) fn previewed(&mut self, draft: PolicyDraft, preview: Result<Preview>) {
        if let Mode::Policy(form) = &mut self.mode {
            form.previewed = Some((draft, preview));
        }
    }

    pub(super) fn policy_form_key(&mut self, key: KeyEvent, alone: bool) -> Option<Effect> {
        let Mode::Policy(form) = &mut self.mode else { return None };
        let _ = self.arming.press(key.code, self.now, None);
        match key.code {
            KeyCode::Char('y') if form.wants_yes && alone && key.modifiers.is_empty() => {
                let draft = form.draft();
                self.mode = Mode::Browse;
                return Some(Effect::Order(Ask::Grant(draft)));
            }
            KeyCode::Esc if form.wants_yes => form.wants_yes = false,
            _ if form.wants_yes => self.say(Tone::Warning, "Only y commits this. Esc goes back."),
            KeyCode::Esc => self.mode = Mode::Browse,
            KeyCode::Enter => form.enter().unwrap_or_else(|why| self.say(Tone::Warning, why)),
            KeyCode::Tab | KeyCode::Down => form.focus = (form.focus + 1) % FIELDS.len(),
            KeyCode::BackTab | KeyCode::Up => form.focus = (form.focus + FIELDS.len() - 1) % FIELDS.len(),
            _ => form.inputs[form.focus].key(key),
        }
        None
    }

    pub(super) fn list_policies(&mut self, rows: Vec<PolicyRow>) {
        match &self.mode {
            Mode::Browse | Mode::Overlay(_) => {
                self.overlay(Content::Policies(PolicyList { rows, selected: 0, wants_yes: false }))
            }
            _ => {}
        }
    }

    /// `None` if the list has no use for the key.
    pub(super) fn policy_list_key(&mut self, key: KeyEvent) -> Option<Option<Effect>> {
        let Mode::Overlay(Overlay { content: Content::Policies(list), .. }) = &mut self.mode else {
            return None;
        };
        let means = |action| keymap::actions(key).any(|other| other == action);
        let last = list.rows.len().saturating_sub(1);
        let revocable = list.rows.get(list.selected).filter(|row| row.status != "revoked").map(|row| row.policy.id);
        let mut effect = None;
        match std::mem::take(&mut list.wants_yes) {
            true => {
                effect = revocable.filter(|_| key.code == KeyCode::Char('y')).map(|id| Effect::Order(Ask::Revoke(id)))
            }
            _ if means(Action::RevokePolicy) => list.wants_yes = revocable.is_some(),
            _ if means(Action::Move(Motion::Down)) => list.selected = (list.selected + 1).min(last),
            _ if means(Action::Move(Motion::Up)) => list.selected = list.selected.saturating_sub(1),
            _ => return None,
        }
        self.lay_out();
        Some(effect)
    }
}
