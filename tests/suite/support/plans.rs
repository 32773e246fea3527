//! Steps and runs for the sandbox shop's contract.

use indoubt::agent::AgentSession;
use indoubt::domain::log::event::Actor;
use indoubt::domain::state::run::Input;
use indoubt::domain::value::ids::RunId;
use indoubt::store::Change;
use serde_json::{Value, json};

use super::{Remedy, Span};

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

pub fn text_to(phone: &str, text: &str) -> Value {
    step("text.send", json!({ "phone": phone, "text": text }))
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

    /// Runs of one voucher each, which `status` leaves in doubt. The shop has none of them.
    pub async fn outage(&self, customers: std::ops::Range<usize>, status: u16) -> Vec<RunId> {
        self.amend_contract("[systems.shop]", "[systems.shop]\ndown_after = 1000").await;
        self.fault(json!({ "on": "POST /vouchers", "applies": 0, "status": status, "times": customers.len() }));
        let mut runs = Vec::new();
        for customer in customers {
            runs.push(self.submit(saga([voucher(customer, 500)])).await);
        }
        runs
    }

    /// A run with a reply of 10 MB, that its agent has submitted 50,000 times over.
    pub async fn huge_run(&self) {
        self.fault(json!({ "on": "POST /waybills", "alters": { "label": "x".repeat(10_000_000) } }));
        let mut run = self.run(self.submit(saga([waybill("1001")])).await).await;
        let repeats = (0..50_000)
            .flat_map(|_| run.handle(&Input::Duplicate, Actor::Agent("bot".parse().unwrap()), self.app.now()).unwrap());
        let repeats = repeats.collect();
        self.app.store.commit(Change::of_run(&run, repeats)).await.unwrap().unwrap();
    }

    /// The shipment to its end: the invoice gets no answer, a person says that it did not happen, and the waybill stands.
    pub async fn incident(&self) -> RunId {
        self.fault(json!({ "on": "POST /waybills", "alters": { "status": "assigned" } }));
        self.fault(json!({ "on": "POST /invoices", "applies": 0, "status": 504 }));
        let mut plan = shipment();
        plan["context"] =
            json!({ "user_request": "One parcel, please.", "rationale": "One invoice covers all.", "model_id": "m-1" });
        let run = self.submit(plan).await;
        for (remedy, after) in [(Remedy::Approve, 17), (Remedy::NotApplied, 1_050), (Remedy::Continue, 240)] {
            self.pass(Span::seconds(after)).await;
            self.decide(run, remedy).await;
        }
        self.pass(Span::hours(3)).await;
        let session = AgentSession::with_token(&self.app, &self.token).await.unwrap();
        session.tell(self.app.runs.report(&self.run(run).await).await.unwrap()).await;
        run
    }
}

/// An action of the system `app`, whose table a test can go on with.
pub const NOTES: &str = r#"
[actions.note]
system = "app"
tier = "reversible"
params = { order = "string", lines = { type = "json", optional = true } }
write = { path = "/notes/${params.order}", json = { lines = "${params.lines}" } }
"#;

pub fn note(order: impl ToString) -> Value {
    step("note", json!({ "order": order.to_string() }))
}
