//! The one answer that is asked for before something is committed: a `y`, some values, or a reason.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::input::Input;
use crate::operator::{Field, Safeguard};

/// The key that opens the focused line in the operator's editor.
pub const OPEN_EDITOR: &str = "^o";

/// Which of a form's lines must be typed into.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fill {
    Every,
    /// At least one must be changed.
    Some,
    Any,
}

#[derive(Clone)]
pub struct Form {
    /// What committing it does.
    pub impact: String,
    pub fields: Vec<Field>,
    pub safeguard: Safeguard,
    pub fill: Fill,
    /// One for each field, then one for the reason if that is asked for.
    pub inputs: Vec<Input>,
    pub focus: usize,
    pub picked: Option<usize>,
    pub drawn: bool,
}

pub enum Answer {
    Pending,
    Refused(&'static str),
    Cancelled,
    Given,
}

impl Form {
    pub fn new(impact: impl Into<String>, fields: Vec<Field>, safeguard: Safeguard, fill: Fill) -> Form {
        let reason = matches!(safeguard, Safeguard::Reason { .. }).then(Input::default);
        let inputs = fields.iter().map(|field| Input::with(&field.form_value())).chain(reason).collect();
        Form { impact: impact.into(), fields, safeguard, fill, inputs, focus: 0, picked: None, drawn: false }
    }

    /// `choices` are the usual reasons.
    pub fn for_reason(impact: impl Into<String>, choices: &[&str]) -> Form {
        let choices = choices.iter().map(|choice| (*choice).to_owned()).collect();
        Form::new(impact, Vec::new(), Safeguard::Reason { choices }, Fill::Every)
    }

    pub fn asks_nothing(&self) -> bool {
        self.inputs.is_empty() && matches!(self.safeguard, Safeguard::Nothing { .. })
    }

    /// Whether all is filled in, and only the `y` is left.
    pub fn wants_yes(&self) -> bool {
        self.focus == self.inputs.len()
    }

    pub fn choices(&self) -> &[String] {
        match &self.safeguard {
            Safeguard::Reason { choices } => choices,
            Safeguard::Nothing { .. } | Safeguard::Yes { .. } => &[],
        }
    }

    pub fn on_reason(&self) -> bool {
        !self.choices().is_empty() && self.focus == self.fields.len()
    }

    pub fn paste(&mut self, text: &str) {
        self.inputs.get_mut(self.focus).into_iter().for_each(|input| input.paste(text));
    }

    pub fn replace_input(&mut self, text: &str) {
        if let Some(input) = self.inputs.get_mut(self.focus) {
            *input = Input::with(text);
        }
        self.picked = self.picked.filter(|_| !self.on_reason());
    }

    /// `alone` says that the key did not come in a burst with others.
    pub fn key(&mut self, key: KeyEvent, alone: bool) -> Answer {
        let count = self.inputs.len();
        let choices = self.choices().len();
        match key.code {
            KeyCode::Esc => return Answer::Cancelled,
            KeyCode::Char('n') if self.wants_yes() => return Answer::Cancelled,
            KeyCode::Char('y') if self.wants_yes() && alone && self.drawn && key.modifiers.is_empty() => {
                return Answer::Given;
            }
            KeyCode::Char('y') if self.wants_yes() => {
                return Answer::Refused("That came with other keys, so it did nothing.");
            }
            _ if self.wants_yes() => return Answer::Refused("Only y commits this. Esc goes back."),
            KeyCode::Enter if !key.modifiers.contains(KeyModifiers::ALT) => return self.enter(),
            KeyCode::Down if self.on_reason() => self.pick(self.picked.map_or(0, |at| (at + 1) % choices)),
            KeyCode::Up if self.on_reason() => self.pick((self.picked.unwrap_or(0) + choices - 1) % choices),
            KeyCode::Tab | KeyCode::Down => self.focus = (self.focus + 1) % count,
            KeyCode::BackTab | KeyCode::Up => self.focus = (self.focus + count - 1) % count,
            _ => {
                self.inputs[self.focus].key(key);
                self.picked = self.picked.filter(|_| !self.on_reason());
            }
        }
        Answer::Pending
    }

    fn pick(&mut self, at: usize) {
        self.inputs[self.focus] = Input::with(&self.choices()[at]);
        self.picked = Some(at);
    }

    fn enter(&mut self) -> Answer {
        if self.fill != Fill::Every {
            let wrong =
                self.fields.iter().zip(&self.inputs).position(|(field, input)| field.check(&input.text()).is_err());
            self.focus = wrong.unwrap_or(self.focus);
            return match (wrong, self.fill == Fill::Some && self.values().is_empty()) {
                (Some(_), _) => Answer::Refused("Correct this value first."),
                (_, true) => Answer::Refused("Nothing has been changed."),
                (None, false) => Answer::Given,
            };
        }
        match self.inputs.iter().position(|input| input.text().trim().is_empty()) {
            Some(empty) if empty == self.focus && self.on_reason() => {
                Answer::Refused("Type a reason, or pick one with ↓.")
            }
            Some(empty) if empty == self.focus => Answer::Refused("This value is needed."),
            Some(empty) => {
                self.focus = empty;
                Answer::Pending
            }
            None if self.choices().is_empty() => {
                self.focus = self.inputs.len();
                self.drawn = false;
                Answer::Pending
            }
            None => Answer::Given,
        }
    }

    /// The fields that have been changed.
    pub fn values(&self) -> Vec<(String, String)> {
        let typed = self.fields.iter().zip(self.inputs.iter().map(Input::text));
        typed
            .filter(|(field, text)| field.form_value() != *text)
            .map(|(field, text)| (field.name.clone(), text))
            .collect()
    }

    pub fn reason(&self) -> String {
        match &self.safeguard {
            Safeguard::Nothing { reason } | Safeguard::Yes { reason } => reason.clone(),
            Safeguard::Reason { .. } => self.inputs.last().map(Input::text).unwrap_or_default(),
        }
    }
}
