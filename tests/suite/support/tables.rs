//! Files of rows, read without a store.

use std::sync::LazyLock;

use indoubt::agent::table::Reading;
use indoubt::contract::{Contract, Params};
use indoubt::domain::value::error::Result;

const CONTRACT: &str = r#"
systems.pay.url = "http://127.0.0.1:1"
[actions.pay]
system = "pay"
tier = "financial"
write.path = "/"
[actions.pay.params]
account_id = "string"
amount = { type = "integer", money = "EUR" }
at = { type = "time?", zone = "Europe/Berlin" }
urgent = "boolean?"
note = "string?"
count = "integer?"
"#;

/// An account, an amount in euro cents, and an optional parameter of each other type.
pub fn payout_params() -> &'static Params {
    static PARSED: LazyLock<Contract> = LazyLock::new(|| Contract::parse(CONTRACT, "contract").unwrap());
    &PARSED.actions["pay"].params
}

/// The parameters of all rows one after the other, or the whole refusal.
pub fn plan_of(reading: Result<Reading>) -> Result<String, String> {
    match reading {
        Ok(reading) => Ok(reading.rows.iter().map(|row| row.params.to_string()).collect()),
        Err(error) => Err(format!("{} {}", error.in_full(), error.excerpt.join(" "))),
    }
}

/// One parameter of each row, parted by spaces, or the whole refusal.
pub fn column_of(reading: Result<Reading>, name: &str) -> String {
    let Ok(reading) = reading else { return plan_of(reading).unwrap_err() };
    Vec::from_iter(reading.rows.iter().map(|row| row.params.get(name).map_or("-".into(), |it| it.plain()))).join(" ")
}
