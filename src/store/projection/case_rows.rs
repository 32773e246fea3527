//! A case's row. A closed one follows only its own events, since later changes to its steps do not rewrite it.

use super::list_filter::worth;
use super::reader::name_list;
use crate::domain::log::event::ERASED;
use crate::domain::state::case::Case;
use crate::domain::state::run::Run;
use crate::domain::state::step::Step;
use crate::domain::types::case::Parked;
use crate::domain::types::quorum::Quorum;
use crate::domain::value::text::visible;
use crate::store::db::sql::{Columns, or_empty, shown, text};

pub(super) fn case_row(run: &Run, case: &Case) -> Columns {
    let about = case.summary();
    let claim = case.claim.as_ref().filter(|_| case.open);
    let decided = case.decisions.last().filter(|_| !case.open && case.was_closed_by_decision);
    let summary = match decided {
        _ if case.open => run.queue_line(case),
        Some(decided) if case.why == ERASED => format!("{} {}", decided.operator, decided.remedy.deed()),
        _ => case.why.clone(),
    };
    let lapses_at = case.open.then(|| run.first_to_lapse(case)).flatten().map_or(case.due_at, |(at, _)| at);
    let (open, pool): (i64, _) = match case.parked {
        _ if !case.open => (0, None),
        Some(Parked::Collecting { until, up_to }) => (2, Some((until, up_to))),
        Some(Parked::InBatch { .. }) => (3, None),
        _ => (1, None),
    };
    let (pool_at, pool_size) = pool.unwrap_or_default();
    let remedies: Vec<String> = run.remedies(case).iter().map(ToString::to_string).collect();
    let missing = if case.open { run.missing_approvals(case) } else { Quorum::default() };
    let not_asked = if missing.is_met() { Vec::new() } else { run.kept_from_approving(case) };
    vec![
        ("id", text(case.id)),
        ("run", text(run.id)),
        ("tenant", text(&run.proposal.tenant)),
        ("kind", text(case.kind)),
        ("open", open.into()),
        ("pool", or_empty(pool.map(|_| format!("{} {}", run.proposal.agent, about.action)))),
        ("pool_at", pool_at.into()),
        ("pool_size", pool_size.into()),
        ("parked", case.parked.is_some().into()),
        ("version", case.version.into()),
        ("title", shown(&about.title)),
        ("summary", shown(&summary)),
        ("agent", text(&run.proposal.agent)),
        ("tier", text(about.tier)),
        ("danger", (about.tier as i64).into()),
        ("step", or_empty(about.step)),
        ("system", text(&about.system)),
        ("action", text(&about.action)),
        ("signature", shown(&about.action_and_cause())),
        ("currency", or_empty(about.amount.as_ref().map(|amount| amount.unit()))),
        ("amount", about.amount.as_ref().map_or(0, |amount| amount.minor).into()),
        ("worth", about.amount.as_ref().map_or(0, |amount| worth(amount.in_units())).into()),
        ("holder", or_empty(claim.map(|claim| &claim.holder))),
        ("held_until", claim.map(|claim| claim.until).unwrap_or_default().into()),
        ("asked_role", or_empty(case.open.then(|| case.role()))),
        ("asked_groups", name_list(missing.groups.iter().flat_map(|need| &need.any_of))),
        ("only_groups", (!missing.is_open_to_all()).into()),
        ("not_asked", name_list(not_asked)),
        ("escalated", (case.parked == Some(Parked::Escalated)).into()),
        ("decider", or_empty(decided.map(|decided| &decided.operator))),
        ("remedy", or_empty(decided.map(|decided| decided.remedy))),
        ("changed_at", case.changed_at.into()),
        ("remedies", text(remedies.join(" "))),
        ("search", text(visible(&search(run, case, &summary)).to_lowercase())),
        ("opened_at", case.opened_at.into()),
        ("due_at", lapses_at.min(case.due_at).into()),
    ]
}

/// The words that find a case.
fn search(run: &Run, case: &Case, summary: &str) -> String {
    let about = case.summary();
    let proposal = &run.proposal;
    let labels = [&about.target, &proposal.goal, &run.on_behalf_of].into_iter().flatten().map(String::as_str);
    let names =
        [&about.title, summary, &about.action, &about.system, proposal.tenant.as_str(), proposal.agent.as_str()];
    let mut search = format!("{} {} {} {} ", case.id, run.id, case.kind, about.tier);
    search += &Vec::from_iter(names.into_iter().chain(labels)).join(" ");
    for Step { spec, plan, .. } in
        run.steps_of(case).filter(|_| case.open && case.has_main_step() && case.steps.len() > 1)
    {
        search += &format!(" {} {} {}", spec.action, spec.system, plan.target.as_deref().unwrap_or_default());
    }
    search
}
