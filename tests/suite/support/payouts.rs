//! Payouts to people with an address and an account, in which findings can be planted.

use serde_json::{Value, json};

use super::step;

pub const PAYOUTS: &str = r#"
[actions.pay]
system = "pay"
tier = "financial"
target = "order/${params.order}"
params = { order = "string", email = "string", iban = "string", amount = { type = "integer", money = "EUR" } }
write = { path = "/labels", json = { order = "${params.order}", ref = "${step.id}" } }
rules = [{ when = "params.amount > 15000", then = "two_person" }]
"#;

pub fn payout(order: usize, party: usize) -> Value {
    let (email, iban) = (format!("user{party}@mail.example"), format!("FR76{}", 1_000 + party));
    step(
        "pay",
        json!({ "order": order.to_string(), "email": email, "iban": iban, "amount": 3_000 + 40 * (party % 100) }),
    )
}

/// The same twenty parties each time, with new orders.
pub fn payouts(first_order: usize) -> Vec<Value> {
    (0..20).map(|n| payout(first_order + n, n)).collect()
}
