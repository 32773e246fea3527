//! Claiming cases, and the one-line questions that notes, flags and lessons are typed into.

use crossterm::event::{KeyCode, KeyEvent};

use super::dialogs::{About, Question};
use super::input::Input;
use super::model::{Ask, Effect, Model, Screen};
use super::repair::Repair;
use crate::domain::types::claim::{Claim, Handling, require_words};
use crate::domain::types::tool_lesson::{TaughtTool, ToolLesson};
use crate::domain::value::error::Result;
use crate::domain::value::ids::{CaseId, Name};
use crate::operator::Tone;
use crate::render::keymap::{Action, InTeam, key_for};

impl Model {
    pub(super) fn ask(&mut self, about: About) {
        self.question = Some(Question { about, input: Input::default() });
    }

    pub fn me(&self) -> Option<&Name> {
        self.seats.get(self.seat).map(|seat| &seat.name)
    }

    /// The claim of a colleague that keeps this operator from deciding the case that is shown.
    pub fn held_by_another(&self) -> Option<&Claim> {
        let claim = self.open.as_ref()?.page.team.claim.as_ref().filter(|claim| self.now < claim.until)?;
        Some(claim).filter(|claim| Some(&claim.holder) != self.me())
    }

    /// The marked cases, or else the one that is shown, each with who holds it as far as the screen shows.
    fn targets(&self) -> Vec<(CaseId, Option<Name>)> {
        let listed = |id| self.listing().rows().iter().find(|row| row.id == id);
        let marked = self.sorting.marks.values().map(|row| (row.id, listed(row.id).unwrap_or(row).claim.as_ref()));
        let shown = self
            .open
            .iter()
            .filter(|_| self.sorting.marks.is_empty())
            .map(|open| (open.page.id, open.page.team.claim.as_ref()));
        marked
            .chain(shown)
            .map(|(id, claim)| (id, claim.filter(|it| self.now < it.until).map(|it| it.holder.clone())))
            .collect()
    }

    pub(super) fn team_key(&mut self, action: InTeam) -> Option<Effect> {
        let me = self.me()?.clone();
        let targets = self.targets();
        let shown = self.open.as_ref().map(|open| open.page.id);
        let claim = |from| Handling::Claim { holder: me.clone(), from };
        let each = |handling: &dyn Fn(Option<Name>) -> Handling| {
            Some(Effect::Order(Ask::Handle(
                targets.iter().map(|(id, holder)| (*id, handling(holder.clone()))).collect(),
            )))
        };
        match (action, shown.filter(|_| self.screen == Screen::Queue)) {
            (InTeam::Lesson, _) if let Some((run, action)) = self.about().and_then(|it| Some((it.run, it.action?))) => {
                self.ask(About::Lesson(run, action))
            }
            (_, None) | (InTeam::Lesson, _) => self.say(Tone::Warning, "Select a case first."),
            (InTeam::Claim, _) if targets.iter().all(|(_, holder)| holder.as_ref() == Some(&me)) => {
                return each(&|_| Handling::Release);
            }
            (InTeam::Claim, _)
                if let Some(claim) = self.held_by_another().filter(|_| self.sorting.marks.is_empty()) =>
            {
                self.say(Tone::Warning, taken_by(claim))
            }
            (InTeam::Claim, _) => return each(&|_| claim(None)),
            (InTeam::TakeOver, _) => return each(&claim),
            (InTeam::ToolOnlyReads, _) => self.teach(ToolLesson::OnlyReads),
            (InTeam::ToolIsReversible, _) => self.teach(ToolLesson::Reversible),
            (InTeam::ErrorIsHarmless, _) => self.teach(ToolLesson::HarmlessError(String::new())),
            (InTeam::Assign, _) => return Some(self.begin_assigning(targets)),
            (InTeam::Note, Some(case)) => self.ask(About::Note(case)),
            (InTeam::Question, Some(case)) => self.ask(About::Why(case)),
        }
        None
    }

    /// The answer is filled in, so that Enter is enough.
    fn teach(&mut self, lesson: ToolLesson) {
        let Some(tool) = self.open.as_ref().and_then(|open| open.page.tool.clone()) else {
            return self.say(Tone::Warning, "This is for a guarded tool that no contract describes.");
        };
        let text = match (&lesson, &tool.error) {
            (ToolLesson::HarmlessError(_), Some(error)) => error.as_str(),
            (ToolLesson::HarmlessError(_), None) => return self.say(Tone::Warning, "This call has given no error."),
            _ => "I know this tool",
        };
        self.question = Some(Question { input: Input::with(text), about: About::Teach(tool.taught(lesson).into()) });
    }

    pub(super) fn question_key(&mut self, key: KeyEvent) -> Option<Effect> {
        let _ = self.arming.press(key.code, self.now, None);
        let question = self.question.as_mut()?;
        match key.code {
            KeyCode::Esc => self.question = None,
            KeyCode::Enter
                if question.text().is_empty() && !matches!(question.about, About::Why(_) | About::Assign(..)) => {}
            KeyCode::Enter => {
                let question = self.question.take()?;
                match self.take_answer(&question) {
                    Ok(effect) => return effect,
                    Err(error) => {
                        // What was typed stays, to be corrected.
                        self.question = Some(question);
                        self.say(Tone::Bad, error.in_full());
                    }
                }
            }
            _ => question.input.key(key),
        }
        None
    }

    fn take_answer(&mut self, question: &Question) -> Result<Option<Effect>> {
        let text = question.text();
        if !text.is_empty() {
            require_words(&text, "this")?;
        }
        let repair = |repair: Repair| Ok(Some(Effect::Repair(repair.into())));
        let ask = match &question.about {
            About::LeaveOut { case, steps, .. } => {
                self.leave_out(*case, steps, &text);
                return Ok(None);
            }
            About::NewIncident(query) => return repair(Repair::OpenIncident { title: text, query: query.clone() }),
            About::Incident(page, change) => return repair(Repair::ChangeIncident(page.clone(), *change, text)),
            About::Assign(cases, to) => {
                let assign =
                    |from: &Option<Name>| Handling::Assign { to: to.clone(), from: from.clone(), note: text.clone() };
                Ask::Handle(cases.iter().map(|(case, from)| (*case, assign(from))).collect())
            }
            About::Note(case) => Ask::Handle(vec![(*case, Handling::Note(text))]),
            About::Why(case) => Ask::Handle(vec![(*case, Handling::Question(text))]),
            About::Lesson(run, action) => Ask::Lesson(*run, action.clone(), text),
            About::Teach(taught) if let ToolLesson::HarmlessError(_) = taught.lesson => {
                let taught = TaughtTool { lesson: ToolLesson::HarmlessError(text), ..(**taught).clone() };
                Ask::Teach(taught.into(), "Seen in a case".into())
            }
            About::Teach(taught) => Ask::Teach(taught.clone(), text),
            About::Retire(action) => Ask::RetireProbe(action.clone(), text),
        };
        Ok(Some(Effect::Order(ask)))
    }
}

pub fn taken_by(claim: &Claim) -> String {
    let holds = if claim.is_assignment() { "has been assigned" } else { "has claimed" };
    format!("{} {holds} this case. {} takes it over.", claim.holder, key_for(Action::Team(InTeam::TakeOver)))
}
