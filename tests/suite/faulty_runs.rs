//! Seeded plans with seeded faults, and an operator who picks any remedy on offer.

use proptest::prelude::*;

use crate::support::*;

fn steps() -> Vec<(Value, &'static str)> {
    vec![
        (refund(500)["steps"][0].clone(), "POST /refunds"),
        (waybill("1001"), "POST /waybills"),
        (reserve("pan"), "POST /reservations"),
        (readdress("second"), "PATCH /orders"),
        (mail("Hello"), "POST /mails"),
        (step("orders.merge", json!({ "orders": "1-2" })), "POST /merges"),
    ]
}

fn faults() -> Vec<Value> {
    vec![
        json!({}),
        json!({ "cut": true }),
        json!({ "cut": true, "unlisted_ms": 600_000 }),
        json!({ "status": 500 }),
        json!({ "status": 503, "applies": 0 }),
        json!({ "status": 429, "applies": 0, "times": 2 }),
        json!({ "status": 422, "applies": 0 }),
    ]
}

async fn play(plan: Vec<(usize, usize, usize)>, batch: bool, choices: Vec<usize>) {
    let rig = Rig::at(Db::Sqlite, Default::default()).await;
    for (step, of_write, of_undo) in &plan {
        for fault in [of_write, of_undo] {
            let mut fault = faults().swap_remove(*fault);
            fault["on"] = steps()[*step].1.into();
            rig.fault(fault);
        }
    }
    let steps: Vec<Value> = plan.iter().map(|(step, ..)| steps().swap_remove(*step).0).collect();
    let run = rig.submit(json!({ "kind": if batch { "batch" } else { "saga" }, "steps": steps })).await;
    for choice in choices {
        rig.pass(Span::seconds(5)).await;
        if rig.run(run).await.cases().all(|case| !case.open) {
            continue;
        }
        let page = rig.case(run).await;
        let offer = if page.kind.asks_consent() {
            &page.offers[usize::from(choice % 8 == 0)]
        } else {
            &page.offers[choice % page.offers.len()]
        };
        let set: Vec<_> = offer.fields.iter().map(|field| (field.name.as_str(), "guess")).collect();
        rig.decide_as(&rig.mei, run, offer.remedy, &set).await.unwrap();
    }
    rig.pass(Span::seconds(30)).await;
    rig.finish().await;
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn the_invariants_hold_whatever_fails_and_whatever_is_decided(
        plan in prop::collection::vec((0..steps().len(), 0..faults().len(), 0..faults().len()), 1..6),
        batch in prop::bool::weighted(0.3),
        choices in prop::collection::vec(0..840_usize, 8),
    ) {
        tokio::runtime::Runtime::new().unwrap().block_on(play(plan, batch, choices));
    }
}
