//! Searching a million writes.

use indoubt::domain::projection::write_row::WriteOrder;

use crate::Times;
use crate::support::*;

const WRITES: usize = 1_000_000;
const WRITES_A_RUN: usize = 1_000;
/// As many as the workbench reads at first.
const FIRST_ROWS: usize = 200;

const CONTRACT: &str = r#"
[systems.shop]
url = "${env.SHOP_URL}"
write_headers = { Authorization = "Bearer ${env.SHOP_WRITE_KEY}" }
[actions.refund]
system = "shop"
title = "Refund order ${params.order}"
tier = "financial"
params = { order = "string", email = "string", note = "string", amount = { type = "integer", money = "EUR" } }
write = { path = "/labels", json = { order = "${params.order}", ref = "${step.id}" } }
"#;

/// The writes wait for approval, since sending them would take hours. A search does the same work on either.
async fn fill(rig: &Rig) {
    rig.apply_contract(CONTRACT).await;
    let refund = |n: usize| {
        let (email, note) = (format!("customer{}@example.com", n % 50_000), ["late", "damaged"][n % 2]);
        step(
            "refund",
            json!({ "order": (1_000_000 + n).to_string(), "email": email, "note": note, "amount": 500 + n * 7 % 9_000 }),
        )
    };
    for first in (0..WRITES).step_by(WRITES_A_RUN) {
        rig.clock.advance(Span::seconds(60));
        rig.propose(batch((first..first + WRITES_A_RUN).map(refund))).await.unwrap();
    }
}

pub async fn writes(rig: &Rig) {
    fill(rig).await;
    for (query, order) in [
        ("", WriteOrder::Newest),
        ("1001042", WriteOrder::Newest),
        ("customer77@example.com", WriteOrder::Newest),
        ("€18.50", WriteOrder::Newest),
        ("10010*", WriteOrder::Newest),
        ("refund late", WriteOrder::Newest),
        ("agent:bot until:10h", WriteOrder::Newest),
        ("amount>50", WriteOrder::Newest),
        ("amount>5000", WriteOrder::Newest),
        ("state:failed", WriteOrder::Newest),
        ("2001042", WriteOrder::Newest),
        ("", WriteOrder::Largest),
        ("late damaged", WriteOrder::Newest),
        ("by:noor", WriteOrder::Newest),
    ] {
        let (mut times, mut found) = (Times::default(), 0);
        for _ in 0..5 {
            found = times.add(rig.mei.writes(query.into(), order, FIRST_ROWS)).await.unwrap().len();
        }
        times.print(&format!("search, SQLite: `{query}`, {order} first, {found} rows"));
    }
    let mut times = Times::default();
    times.add(rig.mei.why_no_write("2001042".into())).await.unwrap();
    times.print("search, SQLite: why an order number finds nothing");
}
