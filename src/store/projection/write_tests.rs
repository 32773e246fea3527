//! A typed filter on writes, as SQL about the write `w`.

use super::list_filter::{ListFilter, text_test, worth};
use crate::domain::projection::filter::{Field, Flag, State, Test};
use crate::domain::projection::search_term::Facet;
use crate::domain::projection::words::whole_words;
use crate::domain::types::step::StepState;
use crate::domain::value::ids::StepId;
use crate::domain::value::time_input::End;
use crate::store::db::sql::matches_any_case;
use crate::store::db::sql::{Sql, pattern, sql, text};

const CASE_OF_WRITE: &str =
    "SELECT 1 FROM cases c WHERE c.run = w.run AND (c.step = w.id OR c.id = w.case_id OR c.id = w.batch) AND";

impl ListFilter {
    pub(super) fn write_test(&self, test: &Test) -> Sql {
        let by_case = || match self.case_only_test(test) {
            Some(of_case) => of_case.in_brackets().after(CASE_OF_WRITE).in_brackets().after("EXISTS"),
            None => sql("1 = 0", []),
        };
        let is_among = |steps: Sql| steps.in_brackets().after("w.id IN");
        match test {
            Test::Word(word) => match steps_with_id(word) {
                Some(steps) => is_among(steps),
                None => has_words(word),
            },
            Test::Masked(hashes) => is_among(steps_with_masked(hashes)),
            Test::Either(first, second) => {
                Sql::joined("OR", [first, second].map(|it| self.write_test(it).in_brackets()))
            }
            Test::Is(field, _) | Test::Like(field, _) => match field {
                Field::System | Field::Action | Field::Agent | Field::Tenant | Field::Tier | Field::Target => {
                    text_test(&format!("w.{field}"), test)
                }
                Field::For => text_test("w.behalf", test),
                Field::Id => {
                    let own = values_of(test).iter().filter_map(|id| steps_with_id(id)).map(is_among);
                    Sql::joined("OR", own.chain([text_test("w.external_id", test)]))
                }
                Field::By => Sql::joined("OR", values_of(test).iter().map(|name| approved_by(name)).chain([by_case()])),
                Field::Kind | Field::Signature | Field::Claimed | Field::Remedy => by_case(),
            },
            Test::Flag(Flag::Mine) => {
                let made = sql("w.agent = ?", [text(&self.reader.name)]);
                Sql::joined("OR", [made, approved_by(self.reader.name.as_str()), by_case()])
            }
            // These are ordinary words too, as in `account closed`.
            Test::Flag(flag @ Flag::Closed) => Sql::joined("OR", [by_case(), has_words(&flag.to_string())]),
            Test::Flag(flag @ (Flag::Todo | Flag::Unclaimed | Flag::Overdue | Flag::Parked)) => {
                Sql::joined("OR", [by_case().after("w.case_id <> '' AND").in_brackets(), has_words(&flag.to_string())])
            }
            Test::Amount(bound, units) => {
                // The plus keeps the database from sorting half of all writes by way of the index on amounts.
                sql(&format!("w.currency <> '' AND +w.worth {} ?", bound.sign()), [worth(*units).into()])
            }
            Test::Age(bound, age) => sql(&format!("w.at {} ?", bound.reversed().sign()), [(self.now - *age).into()]),
            Test::Since(typed) => sql("w.at >= ?", [self.time(typed, End::Start).into()]),
            Test::Until(typed) => sql("w.at <= ?", [self.time(typed, End::Finish).into()]),
            Test::State(states) => Sql::joined("OR", states.iter().map(has_state)),
        }
    }
}

/// Queries of an index. Each gives, in a column `step`, all the writes that can meet `test`, and maybe others.
pub(super) fn indexes_for(test: &Test) -> Vec<Sql> {
    match test {
        Test::Word(word) => match steps_with_id(word) {
            Some(steps) => vec![steps],
            None => word_tests(word).into_iter().map(|test| test.after("SELECT k.step FROM words k WHERE")).collect(),
        },
        Test::Masked(hashes) => vec![steps_with_masked(hashes)],
        Test::Either(first, second) => {
            let (first, second) = (indexes_for(first), indexes_for(second));
            let with_second = |one: Sql| Some(Sql::joined("UNION ALL", [one, second.first()?.clone()]));
            first.into_iter().filter_map(with_second).collect()
        }
        Test::Amount(bound, units) => {
            vec![sql(&format!("SELECT id AS step FROM writes WHERE worth {} ?", bound.sign()), [worth(*units).into()])]
        }
        Test::State(states) => {
            // Most writes have succeeded, so the index leaves those out.
            let indexed = |state: &State| match state {
                State::Step(state) if *state != StepState::Succeeded => Some(text(state)),
                _ => None,
            };
            let query = sql("SELECT id AS step FROM writes WHERE state <> 'succeeded' AND state IN", []);
            Vec::from_iter(states.iter().map(indexed).collect::<Option<Vec<_>>>().map(|states| query.list(states)))
        }
        _ => Vec::new(),
    }
}

/// The same for a value that is spelled just as it was typed. If no write has it so, one may still have it in another
/// letter case, which no index finds.
pub(super) fn index_for_exact(test: &Test) -> Option<Sql> {
    let (Test::Is(field, _) | Test::Like(field, _)) = test else { return None };
    let [value] = values_of(test) else { return None };
    let facet = match field {
        _ if value.contains('*') => return None,
        Field::Agent => return Some(sql("SELECT id AS step FROM writes WHERE agent = ?", [text(value)])),
        Field::Action => Facet::Action,
        Field::Target => Facet::Target,
        Field::For => Facet::For,
        Field::Id => return steps_with_id(value).or_else(|| indexes_for(&Test::Word(value.clone())).pop()),
        _ => return None,
    };
    let of_runs = "SELECT x.id AS step FROM terms t CROSS JOIN writes x WHERE x.run = t.run AND t.term = ?";
    let exact = sql(of_runs, [text(facet.term(value))]);
    // A user and a target are among a write's words, which know no letter case. An erased run has only its terms.
    let by_word = indexes_for(&Test::Word(value.clone())).pop().filter(|_| facet != Facet::Action);
    Some(Sql::joined("UNION ALL", by_word.into_iter().chain([exact])))
}

fn values_of(test: &Test) -> &[String] {
    match test {
        Test::Is(_, value) => std::slice::from_ref(value),
        Test::Like(_, values) => values,
        _ => &[],
    }
}

fn approved_by(name: &str) -> Sql {
    matches_any_case("w.approvers", &format!("% {} %", pattern(name).replace('*', "%")))
}

fn has_state(state: &State) -> Sql {
    match state {
        State::Step(state) => sql("w.state = ?", [text(state)]),
        State::Run(state) => sql("EXISTS (SELECT 1 FROM runs WHERE id = w.run AND state = ?)", [text(state)]),
    }
}

/// A test of the index entry `k` for each word in `typed`. With a star at its end, the last need only begin so.
fn word_tests(typed: &str) -> Vec<Sql> {
    let mut words = whole_words(typed);
    let start = words.pop_if(|_| typed.ends_with('*'));
    let start =
        start.map(|start| sql("k.word >= ? AND k.word < ?", [text(&start), text(format!("{start}{}", char::MAX))]));
    words.into_iter().map(|word| sql("k.word = ?", [text(word)])).chain(start).collect()
}

fn has_words(typed: &str) -> Sql {
    let has =
        |test: Sql| test.after("EXISTS (SELECT 1 FROM words k WHERE k.run = w.run AND k.step = w.id AND").and(")", []);
    match word_tests(typed) {
        tests if tests.is_empty() => sql("1 = 0", []),
        tests => Sql::joined("AND", tests.into_iter().map(has)),
    }
}

/// `None` unless `typed` has the form of our ids. It may be that of a write, a run, a case, or a system's record.
fn steps_with_id(typed: &str) -> Option<Sql> {
    let id = text(typed.parse::<StepId>().ok()?);
    let of_case = "SELECT x.id FROM cases c CROSS JOIN writes x WHERE c.id = ? AND x.run = c.run \
         AND (x.id = c.step OR x.case_id = c.id OR x.batch = c.id)";
    let queries = [
        sql("SELECT id AS step FROM writes WHERE id = ? OR run = ?", [id.clone(), id.clone()]),
        sql(of_case, [id]),
        sql("SELECT step FROM words WHERE word = ?", [text(typed.trim().to_lowercase())]),
    ];
    Some(Sql::joined("UNION ALL", queries))
}

/// A value that belongs to no step finds its run's writes only if it is their user.
fn steps_with_masked(hashes: &[String]) -> Sql {
    let select = |link: &str| {
        let from = format!("SELECT x.id AS step FROM vault v CROSS JOIN writes x WHERE {link} AND x.kept = 1");
        sql(&from, []).and("AND v.search_hash IN", []).list(hashes.iter().map(text))
    };
    let of_user = "v.step = '' AND x.run = v.run AND REPLACE(x.behalf, v.mask, '') <> x.behalf";
    Sql::joined("UNION ALL", [select("x.id = v.step"), select(of_user)])
}
