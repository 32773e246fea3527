//! What a typed query means for a search of runs: `target:order/1001 since:2h`.

use crate::domain::projection::filter::Filter;
use crate::domain::projection::query::{Key, Part, Query, quoted};
use crate::domain::projection::search_term::Facet;
use crate::domain::types::step::StepState;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::time_input::{self, End};
use crate::store::{ListFilter, Search, SearchedState};

const TROUBLES: [StepState; 2] = [StepState::InDoubt, StepState::CompensationFailed];

/// The text that finds all that has touched `target`.
pub fn query_for_target(target: &str) -> String {
    format!("target:{}", quoted(target))
}

/// `filter` brings the tenants that may be searched. It gets the parts that are no facet of a run.
pub fn search_for(query: &Query, mut filter: ListFilter) -> Result<Search> {
    let mut search = Search::default();
    let mut of_writes = Query::default();
    for part in query.0.iter().filter(|part| !part.value.is_empty()) {
        let Part { key, value, .. } = part;
        let is_plain = !part.is_negated && part.masked.is_empty() && (part.is_quoted || !value.contains('*'));
        let time = |end| time_input::parse(value, end, &filter.zone, filter.now);
        match key {
            None if is_plain && let Ok(id) = value.parse() => search.ids.push(id),
            // Words such as `closed` mean nothing special among runs.
            None => of_writes.0.push(Part { is_quoted: true, ..part.clone() }),
            Some(_) if !is_plain => of_writes.0.push(part.clone()),
            Some(Key::Tenant) => search.tenants.push(value.parse()?),
            Some(Key::Since) => search.since = Some(time(End::Start)?),
            Some(Key::Until) => search.until = Some(time(End::Finish)?),
            Some(Key::State) if let Some(states) = value.split(',').map(state).collect::<Option<Vec<_>>>() => {
                search.states.extend(states);
            }
            Some(Key::Target) => search.facets.push((Facet::Target, value.clone())),
            Some(Key::Action) => search.facets.push((Facet::Action, value.clone())),
            Some(Key::Agent) => search.facets.push((Facet::Actor, value.clone())),
            Some(Key::For) => search.facets.push((Facet::For, value.clone())),
            Some(Key::Id) => search.facets.push((Facet::Id, value.clone())),
            Some(_) => of_writes.0.push(part.clone()),
        }
    }
    if search.since.zip(search.until).is_some_and(|(since, until)| since > until) {
        return Err(Kind::Invalid.because("`since` lies after `until`"));
    }
    if let Some(other) = search.tenants.iter().find(|it| !filter.tenants.is_empty() && !filter.tenants.contains(it)) {
        return Err(Kind::Forbidden.because(format!("{other} is not a tenant of {}", filter.reader.name)));
    }
    if search.tenants.is_empty() {
        search.tenants.clone_from(&filter.tenants);
    }
    filter.typed = Filter::of(&of_writes)?;
    Ok(Search { of_writes: Some(filter), ..search })
}

fn state(word: &str) -> Option<SearchedState> {
    let word = word.trim().to_lowercase().replace("unknown", "in_doubt");
    let trouble = word.parse().ok().filter(|state| TROUBLES.contains(state)).map(SearchedState::Step);
    trouble.or(word.parse().ok().map(SearchedState::Run))
}
