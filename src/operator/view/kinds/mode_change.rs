//! The page of a `mode_change` case.

use crate::domain::log::event::{Event, EventKind};
use crate::domain::types::case::Remedy;
use crate::domain::types::mode::{Loosening, Mode};
use crate::domain::types::run::RunState;
use crate::domain::value::error::Result;
use crate::domain::value::text::sentence;
use crate::domain::value::time::Time;
use crate::domain::value::tone::Tone;
use crate::operator::load::RunFile;
use crate::operator::local::LocalService;
use crate::operator::view::history;
use crate::operator::view::offer::{Wording, postponement, reason};
use crate::operator::{Moment, Offer, Page, Safeguard};

fn meaning(mode: Mode) -> &'static str {
    match mode {
        Mode::Propose => "a person does each write by hand",
        Mode::Confirm => "each write is sent once a person approves it",
        Mode::Batch => "writes are collected, and a person approves them together, from a sample",
        Mode::Auto => "writes are sent with no person, unless a rule asks for one",
    }
}

impl LocalService {
    pub(in crate::operator::view) async fn loosening_page(&self, file: &RunFile, asked: &Loosening) -> Result<Page> {
        let run = &file.run;
        let case = file.case();
        let Loosening { action, from, to, evidence, .. } = asked;
        let bar = self.operator().await?.may_decide(case.role(), &run.proposal.tenant).err().map(|error| error.cause);
        let offer = |remedy, label: &str, impact: String, safeguard: Safeguard| Offer {
            bar: bar.clone(),
            ..Offer::new(remedy, Wording::new(label, impact, safeguard))
        };
        let reasons = reason(&["The record is clean, and the business side agrees"]);
        let refusals = reason(&["One wrong write would cost too much", "The record does not cover the hard cases"]);
        let offers = [
            offer(Remedy::Approve, "Approve", format!("From now on {}.", meaning(*to)), reasons),
            offer(Remedy::Reject, "Reject", format!("The mode stays {from}."), refusals),
            Offer { bar: bar.clone(), ..Offer::new(Remedy::Wait, postponement()) },
        ];
        let clock = |time: Time| time.local(&self.zone, self.clock.now());
        let moment = |event: &Event| match event.entry.kind {
            EventKind::RunMoved { state: RunState::Succeeded } => {
                let text = format!("The mode is {to}");
                Some(Moment { seq: event.seq, time: clock(event.entry.occurred_at), tone: Tone::Good, text })
            }
            EventKind::RunMoved { .. } => None,
            _ => history::of_run(case.id, false, event, &clock),
        };
        let risk = file.contract.risks(&self.env).into_iter().find(|risk| risk.action == *action);
        let risk = risk.map(|it| {
            format!("A wrong write reaches {}. Its undo: {}.", it.blast_radius.trim_end_matches('.'), it.undo)
        });
        let situation = match case.open {
            true => vec![
                Tone::Good.note(sentence(evidence)),
                Tone::Plain.note(format!("Now, in {from}: {}.", meaning(*from))),
                Tone::Warning.note(format!("Then, in {to}: {}.", meaning(*to))),
                Tone::Plain.note(risk.unwrap_or_default()),
                Tone::Quiet.note("If its record worsens, a rule tightens it again by itself."),
            ],
            false => vec![Tone::Plain.note(format!("Closed: {}.", case.why))],
        };
        Ok(Page {
            purpose: vec![Tone::Plain.note(format!(
                "{action} has earned a looser mode for {}. Only a person can grant it.",
                run.proposal.tenant
            ))],
            situation,
            aftermath: file.aftermath.iter().filter_map(moment).collect(),
            ..self
                .bare_page(&run.origin(), case, run.manifest(case), offers.into_iter().filter(|_| case.open).collect())
                .await?
        })
    }
}
