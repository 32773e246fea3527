//! The one table of keys. It drives dispatch, the footer, the help and the manual.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::domain::case::Remedy;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Up,
    Down,
    PageUp,
    PageDown,
    Top,
    Bottom,
}

impl Motion {
    /// Where it leads from `at`, among the places up to `last`, of which `rows` are in view.
    pub fn from(self, at: usize, last: usize, rows: usize) -> usize {
        let page = rows.saturating_sub(1).max(1);
        let to = match self {
            Motion::Up => at.saturating_sub(1),
            Motion::Down => at + 1,
            Motion::PageUp => at.saturating_sub(page),
            Motion::PageDown => at + page,
            Motion::Top => 0,
            Motion::Bottom => last,
        };
        to.min(last)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// In the pane that has the focus.
    Move(Motion),
    /// In the case, whichever pane has the focus.
    Scroll(Motion),
    Queue(usize),
    OtherPane,
    Filter,
    Follow,
    Back,
    Raw,
    EqualFields,
    BeforeColumn,
    NextTheme,
    Help,
    Quit,
    Colleague,
    Shop,
    Remedy(Remedy),
    Batch(InBatch),
    NewPolicy,
    Policies,
    RevokePolicy,
    ReplayTab,
    ReplayCase,
    SameTarget,
    Reveal,
    Replay(InReplay),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InReplay {
    Trouble { forwards: bool },
    Cause,
    Page,
    Timeline,
    Export,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InBatch {
    Next,
    LeaveOut,
    LeaveOutListed,
    KeepOnlyListed,
    ListAll,
    Sort,
    Pause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Moving,
    Looking,
    Confirmation,
    Doubt,
    Mismatch,
    Compensation,
    Batch,
    Policies,
    Replay,
    Demo,
}

pub const GROUPS: [(Group, &str); 10] = [
    (Group::Moving, "Moving"),
    (Group::Looking, "Looking"),
    (Group::Demo, "In the demo"),
    (Group::Confirmation, "A confirmation"),
    (Group::Batch, "A batch"),
    (Group::Policies, "Standing policies"),
    (Group::Doubt, "A step in doubt"),
    (Group::Mismatch, "A mismatch"),
    (Group::Compensation, "A failed undo"),
    (Group::Replay, "A replay"),
];

pub struct Binding {
    pub group: Group,
    /// Names as [`name_of`] gives them, with spaces between.
    pub keys: &'static str,
    pub action: Action,
    pub label: &'static str,
}

const fn bind(group: Group, keys: &'static str, action: Action, label: &'static str) -> Binding {
    Binding { group, keys, action, label }
}

#[rustfmt::skip]
pub const KEYMAP: &[Binding] = {
    use Action::*;
    use Group::{Compensation, Confirmation, Demo, Doubt, Looking, Mismatch, Moving};
    use crate::domain::case::Remedy as R;
    &[
        bind(Moving, "j ↓", Move(Motion::Down), "down"),
        bind(Moving, "k ↑", Move(Motion::Up), "up"),
        bind(Moving, "g", Move(Motion::Top), "first"),
        bind(Moving, "G", Move(Motion::Bottom), "last"),
        bind(Moving, "tab ← →", OtherPane, "other pane"),
        bind(Moving, "J pgdn ^d", Scroll(Motion::PageDown), "page down the case"),
        bind(Moving, "K pgup ^u", Scroll(Motion::PageUp), "page up the case"),
        bind(Moving, "home", Scroll(Motion::Top), "top of the case"),
        bind(Moving, "end", Scroll(Motion::Bottom), "end of the case"),
        bind(Moving, "1", Queue(0), "Confirm"),
        bind(Moving, "2", Queue(1), "In doubt"),
        bind(Moving, "3", Queue(2), "Compensation"),
        bind(Moving, "4", Queue(3), "Batches"),
        bind(Moving, "5", ReplayTab, "Replay"),
        bind(Moving, "f", Follow, "this run's next case"),
        bind(Moving, "/", Filter, "filter, search"),
        bind(Moving, "esc", Back, "back, clear the filter"),
        bind(Moving, "q ^c", Quit, "quit"),
        bind(Looking, "enter", Raw, "raw request and reply"),
        bind(Looking, "z", EqualFields, "unfold the diff, the events"),
        bind(Looking, "b", BeforeColumn, "add the state before"),
        bind(Looking, "v", ReplayCase, "replay this run"),
        bind(Looking, "T", SameTarget, "all runs on this target"),
        bind(Looking, "R", Reveal, "reveal masked values"),
        bind(Looking, "t", NextTheme, "next theme"),
        bind(Looking, "?", Help, "help"),
        bind(Demo, "u", Colleague, "be a colleague"),
        bind(Demo, "S", Shop, "the shop's record"),
        bind(Confirmation, "a", Remedy(R::Approve), "approve"),
        bind(Confirmation, "x", Remedy(R::Reject), "reject"),
        bind(Confirmation, "e", Remedy(R::Edit), "edit"),
        bind(Doubt, "p", Remedy(R::Probe), "look again (any queue)"),
        bind(Doubt, "w", Remedy(R::Wait), "wait"),
        bind(Doubt, "a", Remedy(R::Applied), "it happened"),
        bind(Doubt, "x", Remedy(R::NotApplied), "it did not"),
        bind(Doubt, "r", Remedy(R::Retry), "retry once"),
        bind(Doubt, "c", Remedy(R::Compensate), "compensate"),
        bind(Doubt, "l", Remedy(R::Release), "let waiting writes go"),
        bind(Doubt, "s", Remedy(R::Escalate), "ask their support"),
        bind(Mismatch, "a", Remedy(R::Adopt), "adopt theirs"),
        bind(Mismatch, "o", Remedy(R::Keep), "keep ours"),
        bind(Mismatch, "c", Remedy(R::Compensate), "compensate"),
        bind(Compensation, "r", Remedy(R::Retry), "retry the undo"),
        bind(Compensation, "c", Remedy(R::Continue), "skip it, undo the rest"),
        bind(Compensation, "d", Remedy(R::Done), "done by hand"),
        bind(Compensation, "x", Remedy(R::Accept), "stop undoing"),
        bind(Group::Batch, "enter space", Batch(InBatch::Next), "open the next item"),
        bind(Group::Batch, "d", Batch(InBatch::LeaveOut), "leave out, put back"),
        bind(Group::Batch, "D", Batch(InBatch::LeaveOutListed), "the same for all listed"),
        bind(Group::Batch, "O", Batch(InBatch::KeepOnlyListed), "keep only those listed"),
        bind(Group::Batch, "l", Batch(InBatch::ListAll), "list all, or the sample"),
        bind(Group::Batch, "o", Batch(InBatch::Sort), "next order"),
        bind(Group::Batch, "p", Batch(InBatch::Pause), "pause, resume"),
        bind(Group::Policies, "A", NewPolicy, "always allow the like"),
        bind(Group::Policies, "P", Policies, "list them"),
        bind(Group::Policies, "x", RevokePolicy, "revoke, in the list"),
        bind(Group::Replay, "]", Replay(InReplay::Trouble { forwards: true }), "next trouble"),
        bind(Group::Replay, "[", Replay(InReplay::Trouble { forwards: false }), "previous trouble"),
        bind(Group::Replay, "c", Replay(InReplay::Cause), "its cause; esc comes back"),
        bind(Group::Replay, "v", Replay(InReplay::Page), "what the operator saw"),
        bind(Group::Replay, "d", Replay(InReplay::Timeline), "durations"),
        bind(Group::Replay, "E", Replay(InReplay::Export), "export the run, the list"),
    ]
};

/// The footer, most useful first: what does not fit is dropped from the middle.
pub const FOOTER: &[(&[Action], &str)] = &[
    (&[Action::Move(Motion::Down), Action::Move(Motion::Up)], "move"),
    (&[Action::Scroll(Motion::PageDown), Action::Scroll(Motion::PageUp)], "scroll"),
    (&[Action::Reveal], "reveal"),
    (&[Action::Raw], "raw"),
    (&[Action::Filter], "filter"),
    (&[Action::ReplayCase], "replay"),
    (&[Action::Shop], "shop"),
    (&[Action::Colleague], "colleague"),
    (&[Action::Policies], "policies"),
    (&[Action::OtherPane], "pane"),
    (&[Action::NextTheme], "theme"),
    (&[Action::Help], "help"),
    (&[Action::Quit], "quit"),
];

/// The same where a batch is shown.
pub const BATCH_FOOTER: &[(&[Action], &str)] = &[
    (&[Action::Batch(InBatch::Next)], "next item"),
    (&[Action::Batch(InBatch::LeaveOut)], "leave out"),
    (&[Action::Reveal], "reveal"),
    (&[Action::Batch(InBatch::ListAll)], "list all"),
    (&[Action::Filter], "filter"),
    (&[Action::Batch(InBatch::Sort)], "order"),
    (&[Action::Move(Motion::Down), Action::Move(Motion::Up)], "move"),
    (&[Action::OtherPane], "pane"),
    (&[Action::Colleague], "colleague"),
    (&[Action::Help], "help"),
    (&[Action::Quit], "quit"),
];

pub const SEARCH_FOOTER: &[(&[Action], &str)] = &[
    (&[Action::Move(Motion::Down), Action::Move(Motion::Up)], "move"),
    (&[Action::Raw], "replay"),
    (&[Action::Filter], "search"),
    (&[Action::Replay(InReplay::Export)], "export as CSV"),
    (&[Action::Help], "help"),
    (&[Action::Quit], "quit"),
];

pub const REPLAY_FOOTER: &[(&[Action], &str)] = &[
    (&[Action::Move(Motion::Down), Action::Move(Motion::Up)], "step"),
    (
        &[Action::Replay(InReplay::Trouble { forwards: false }), Action::Replay(InReplay::Trouble { forwards: true })],
        "trouble",
    ),
    (&[Action::Replay(InReplay::Cause)], "cause"),
    (&[Action::Replay(InReplay::Page)], "what they saw"),
    (&[Action::Replay(InReplay::Timeline)], "durations"),
    (&[Action::Reveal], "reveal"),
    (&[Action::Back], "back"),
    (&[Action::SameTarget], "same target"),
    (&[Action::Replay(InReplay::Export)], "export"),
    (&[Action::Help], "help"),
    (&[Action::Quit], "quit"),
];

impl Action {
    /// Whether it has no meaning where a bundle is replayed.
    pub fn needs_store(self) -> bool {
        matches!(
            self,
            Action::Queue(_)
                | Action::ReplayTab
                | Action::Filter
                | Action::SameTarget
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

/// What a key may mean. A remedy key has a meaning for each kind of case.
pub fn actions(key: KeyEvent) -> impl Iterator<Item = Action> {
    let name = name_of(key);
    KEYMAP.iter().filter(move |binding| binding.keys.split(' ').any(|key| key == name)).map(|binding| binding.action)
}

pub fn binding(action: Action) -> &'static Binding {
    KEYMAP.iter().find(|binding| binding.action == action).expect("every action has a key")
}

pub fn key_for(action: Action) -> &'static str {
    binding(action).keys.split(' ').next().unwrap_or_default()
}

/// The table as the manual has it.
pub fn markdown() -> String {
    let mut table = "| Where | Keys | Does |\n|---|---|---|\n".to_owned();
    for (group, heading) in GROUPS {
        for (at, binding) in KEYMAP.iter().filter(|binding| binding.group == group).enumerate() {
            let keys = binding.keys.replace(' ', "` `");
            table += &format!("| {} | `{keys}` | {} |\n", if at == 0 { heading } else { "" }, binding.label);
        }
    }
    table
}
