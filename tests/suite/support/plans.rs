//! Steps and runs for the sandbox shop's contract.

use serde_json::{Value, json};

pub fn step(action: &str, params: Value) -> Value {
    json!({ "action": action, "params": params })
}

pub fn saga<const N: usize>(steps: [Value; N]) -> Value {
    json!({ "steps": steps.to_vec() })
}

/// A run of one refund on the charge `ch_1`.
pub fn refund(amount: i64) -> Value {
    refund_on("ch_1", amount)
}

pub fn refund_on(charge: &str, amount: i64) -> Value {
    saga([step("refund.create", json!({ "charge": charge, "amount": amount }))])
}

pub fn reserve(item: &str) -> Value {
    step("stock.reserve", json!({ "item": item, "quantity": 1, "order": "1001" }))
}

pub fn waybill(order: &str) -> Value {
    step("waybill.create", json!({ "order": order }))
}

pub fn readdress(address: &str) -> Value {
    step("order.readdress", json!({ "order": "1001", "address": address }))
}

pub fn mail(text: &str) -> Value {
    step("mail.send", json!({ "to": "ade@example.com", "subject": "Your order", "text": text }))
}

/// Merge, waybill, invoice and mail.
pub fn shipment() -> Value {
    json!({
        "goal": "Merge four orders into one shipment",
        "on_behalf_of": "customer 8841",
        "steps": [
            step("orders.merge", json!({ "orders": "1001-1004" })),
            step("waybill.create", json!({ "order": { "$from": "steps[0].result.id" } })),
            step("invoice.issue", json!({ "customer": "8841", "orders": "1001-1004", "amount": 100_500 })),
            mail("Your four orders travel together."),
        ],
    })
}

pub fn batch(steps: impl IntoIterator<Item = Value>) -> Value {
    json!({ "kind": "batch", "steps": Vec::from_iter(steps) })
}

pub fn voucher(customer: impl ToString, amount: i64) -> Value {
    step("voucher.give", json!({ "customer": customer.to_string(), "amount": amount }))
}

impl super::Rig {
    /// A batch of refunds, each on a charge of its own: `b1`, `b2` and so on.
    pub fn refunds(&self, amounts: impl IntoIterator<Item = i64>) -> Value {
        batch(amounts.into_iter().zip(1..).map(|(amount, n)| {
            self.shop
                .put(&format!("charges/b{n}"), json!({ "customer": format!("c{n}"), "amount": 90_000, "refunded": 0 }));
            step("refund.create", json!({ "charge": format!("b{n}"), "amount": amount }))
        }))
    }
}
