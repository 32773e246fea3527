//! Which cases are for the person who reads a list, as SQL about the case `c`.

use std::fmt::Display;

use crate::domain::state::directory::Directory;
use crate::domain::types::principal::Rights;
use crate::domain::value::ids::Name;
use crate::domain::value::time::Time;
use crate::store::db::sql::{Sql, Value, among, sql, text};

/// Whom the words `mine` and `todo` are about.
#[derive(Clone, Debug)]
pub struct Reader {
    pub name: Name,
    rights: Vec<Rights>,
    /// What they still hold is anyone's to take over.
    revoked: Vec<Name>,
}

/// A column that holds several names.
pub(super) fn name_list(names: impl IntoIterator<Item = impl Display>) -> Value {
    text(String::from_iter(names.into_iter().map(|name| format!(" {name} "))))
}

/// Whether such a column has any of `names`. `LIKE` would not do, since SQLite's ignores letter case.
pub(in crate::store) fn lists_any(column: &str, names: &[impl Display]) -> Sql {
    let has = |name| sql(&format!("REPLACE({column}, ?, '') <> {column}"), [name_list([name])]);
    any(names.iter().map(has))
}

fn any(tests: impl Iterator<Item = Sql>) -> Sql {
    Sql::joined("OR", [sql("1 = 0", [])].into_iter().chain(tests.map(Sql::in_brackets))).in_brackets()
}

impl Reader {
    pub fn of(name: &Name, directory: &Directory) -> Reader {
        let revoked = directory.operators.values().filter(|operator| operator.revoked);
        Reader {
            name: name.clone(),
            rights: directory.operators.get(name).map(|operator| operator.rights()).unwrap_or_default(),
            revoked: revoked.map(|operator| operator.name.clone()).collect(),
        }
    }

    /// They hold the case, or it waits for one of their groups.
    pub(super) fn own_cases(&self, now: Time) -> Sql {
        let asks_their_group = self.is_in_asked_group().and("AND", []).then(self.cases_to_do(now));
        any([self.holds(now), asks_their_group].into_iter())
    }

    /// They can take the case further, and no colleague holds it.
    pub(super) fn cases_to_do(&self, now: Time) -> Sql {
        let is_role_of = |rights: &Rights| sql("c.asked_role IN", []).list(rights.roles.iter().map(text));
        let with_roles = self.rights.iter().filter(|rights| !rights.roles.is_empty());
        let has_role = any(with_roles.map(|rights| among(is_role_of(rights), "c.tenant", &rights.tenants)));
        let holder_is = |name| sql("c.holder = ?", [text(name)]);
        let holders = self.revoked.iter().chain([&self.name]).map(holder_is);
        let tests = [
            has_role,
            any([sql("c.only_groups = 0", []), self.is_in_asked_group()].into_iter()),
            lists_any("c.not_asked", &[&self.name]).after("NOT"),
            any(holders.chain([sql("c.held_until <= ?", [now.into()])])),
        ];
        Sql::joined("AND", tests)
    }

    fn holds(&self, now: Time) -> Sql {
        sql("c.holder = ? AND c.held_until > ?", [text(&self.name), now.into()])
    }

    fn is_in_asked_group(&self) -> Sql {
        let asks = |rights: &Rights| among(lists_any("c.asked_groups", &rights.groups), "c.tenant", &rights.tenants);
        any(self.rights.iter().map(asks))
    }
}
