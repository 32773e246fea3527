//! What a typed query means for a search of runs: `target:order/1001 since:2h`.

use jiff::tz::TimeZone;
use strum::VariantNames;

use crate::domain::projection::query::{Key, Part, Query, quoted};
use crate::domain::projection::search_term::Facet;
use crate::domain::types::principal::Operator;
use crate::domain::types::run::RunState;
use crate::domain::types::step::StepState;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::text::suggest;
use crate::domain::value::time::Time;
use crate::domain::value::time_input::{self, End};
use crate::integrity::Integrity;
use crate::store::{Hit, Search, SearchedState};

const TROUBLES: [StepState; 2] = [StepState::InDoubt, StepState::CompensationFailed];

/// The text that finds all that has touched `target`.
pub fn query_for_target(target: &str) -> String {
    format!("target:{}", quoted(target))
}

/// The newest runs first, among the tenants that `operator` sees.
pub async fn find_runs(
    query: &Query,
    integrity: &Integrity,
    operator: &Operator,
    zone: &TimeZone,
    limit: usize,
) -> Result<Vec<Hit>> {
    let mut search = search_for(query, zone, integrity.clock.now())?;
    if let Some(other) = search.tenants.iter().find(|tenant| !operator.sees(tenant)) {
        return Err(Kind::Forbidden.because(format!("{other} is not a tenant of {}", operator.name)));
    }
    if search.tenants.is_empty() {
        search.tenants.clone_from(&operator.tenants);
    }
    integrity.store.search(&search, limit).await
}

pub fn search_for(query: &Query, zone: &TimeZone, now: Time) -> Result<Search> {
    let mut search = Search::default();
    for Part { key, value, is_negated, .. } in query.0.iter().filter(|part| !part.value.is_empty()) {
        match key {
            None if *is_negated => search.words.push(format!("-{value}")),
            None => search.words.push(value.clone()),
            Some(_) if *is_negated => return Err(Kind::Invalid.because("a search for runs cannot leave anything out")),
            Some(Key::Tenant) => search.tenants.push(value.parse()?),
            Some(Key::Since) => search.since = Some(time_input::parse(value, End::Start, zone, now)?),
            Some(Key::Until) => search.until = Some(time_input::parse(value, End::Finish, zone, now)?),
            Some(Key::State) => search.states.extend(value.split(',').map(state).collect::<Result<Vec<_>>>()?),
            Some(Key::Target) => search.facets.push((Facet::Target, value.clone())),
            Some(Key::Action) => search.facets.push((Facet::Action, value.clone())),
            Some(Key::Agent) => search.facets.push((Facet::Actor, value.clone())),
            Some(Key::For) => search.facets.push((Facet::For, value.clone())),
            Some(Key::Id) => search.facets.push((Facet::Id, value.clone())),
            Some(other) => return Err(other.has_no_place_in("a search for runs")),
        }
    }
    match search.since.zip(search.until) {
        Some((since, until)) if since > until => Err(Kind::Invalid.because("`since` lies after `until`")),
        _ => Ok(search),
    }
}

fn state(word: &str) -> Result<SearchedState> {
    let word = word.trim().to_lowercase().replace("unknown", "in_doubt");
    let trouble = word.parse().ok().filter(|state| TROUBLES.contains(state)).map(SearchedState::Step);
    trouble.or(word.parse().ok().map(SearchedState::Run)).ok_or_else(|| {
        let known =
            RunState::VARIANTS.iter().map(|state| (*state).to_owned()).chain(TROUBLES.map(|state| state.to_string()));
        Kind::Invalid.because(format!("`{word}` is not a state")).hint(suggest(&word, known))
    })
}
