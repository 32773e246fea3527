//! What keys can mean, and which mean what.

mod action;
mod footers;
mod rebind;
mod table;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use table::IN_USE;

pub use action::{Action, Binding, Group, InBatch, InIncident, InReplay, InTeam, InWrites, Motion, Triage};
pub use footers::*;
pub use rebind::rebind;
pub use table::*;

/// A key with all that it may mean, or a command that was chosen by name or by a click.
pub struct Press {
    pub key: Option<KeyEvent>,
    pub actions: Vec<Action>,
}

impl Press {
    pub fn of(key: KeyEvent) -> Press {
        Press { key: Some(key), actions: actions(key).collect() }
    }

    pub fn chosen(action: Action) -> Press {
        Press { key: None, actions: vec![action] }
    }

    pub fn first(&self) -> Option<Action> {
        self.actions.first().copied()
    }

    pub fn means(&self, action: Action) -> bool {
        self.actions.contains(&action)
    }
}

impl Action {
    /// Whether it changes nothing but what is shown, and so can be trusted in a burst of keys.
    pub fn only_moves(self) -> bool {
        use Action::*;
        let is_tab = matches!(self, Queue(_) | WritesTab | IncidentsTab | HealthTab | Risks);
        is_tab
            || matches!(
                self,
                Move(_) | Scroll(_) | Replay(InReplay::Trouble { .. }) | Filter | Palette | Back | OtherPane
            )
    }

    /// Whether it has no meaning where a bundle is replayed.
    pub fn needs_store(self) -> bool {
        matches!(
            self,
            Action::Queue(_)
                | Action::WritesTab
                | Action::IncidentsTab
                | Action::Correct
                | Action::HealthTab
                | Action::Risks
                | Action::Triage(_)
                | Action::Team(_)
                | Action::Filter
                | Action::SameTarget
                | Action::TakeBack
                | Action::Reveal
                | Action::Policies
                | Action::Replay(InReplay::Export)
        )
    }
}

pub fn name_of(key: KeyEvent) -> String {
    let name = match key.code {
        KeyCode::Char(_) if key.modifiers.contains(KeyModifiers::ALT) => "",
        KeyCode::Char(c) if key.modifiers.contains(KeyModifiers::CONTROL) => return format!("^{c}"),
        KeyCode::Char(' ') => "space",
        KeyCode::Char(c) => return c.to_string(),
        KeyCode::Up => "↑",
        KeyCode::Down => "↓",
        KeyCode::Left => "←",
        KeyCode::Right => "→",
        KeyCode::Tab | KeyCode::BackTab => "tab",
        KeyCode::PageUp => "pgup",
        KeyCode::PageDown => "pgdn",
        KeyCode::Home => "home",
        KeyCode::End => "end",
        KeyCode::Enter => "enter",
        KeyCode::Esc => "esc",
        _ => "",
    };
    name.to_owned()
}

pub fn all() -> &'static [Binding] {
    IN_USE.get().map_or(USUAL, Vec::as_slice)
}

/// What a key may mean. A remedy key has a meaning for each kind of case.
pub fn actions(key: KeyEvent) -> impl Iterator<Item = Action> {
    let name = name_of(key);
    all().iter().filter(move |binding| binding.keys.split(' ').any(|key| key == name)).map(|binding| binding.action)
}

pub fn binding(action: Action) -> &'static Binding {
    all().iter().find(|binding| binding.action == action).expect("every action has a key")
}

pub fn key_for(action: Action) -> &'static str {
    binding(action).keys.split(' ').next().unwrap_or_default()
}

/// The table as the manual has it.
pub fn markdown() -> String {
    let mut table = "| Where | Keys | Does | Name |\n|---|---|---|---|\n".to_owned();
    for (group, heading) in GROUPS {
        for (at, binding) in all().iter().filter(|binding| binding.group == group).enumerate() {
            let keys = binding.keys.replace(' ', "` `");
            table += &format!(
                "| {} | `{keys}` | {} | `{}` |\n",
                if at == 0 { heading } else { "" },
                binding.label,
                binding.name
            );
        }
    }
    table
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;
    use crate::domain::types::case::Remedy;

    #[test]
    fn every_remedy_has_a_key() {
        for remedy in Remedy::VARIANTS {
            assert!(all().iter().any(|binding| binding.action == Action::Remedy(*remedy)), "{remedy}");
        }
    }
}
