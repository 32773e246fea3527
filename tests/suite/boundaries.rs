//! Each kind of step and remedy, with the process dying at each commit and on each side of each send in turn.
//! On PostgreSQL, several workers serve side by side.

use Remedy::*;

use crate::support::*;

on_both_stores!(of_writes, of_doubts, of_mismatches_and_undos);

const MORE_ACTIONS: &str = r#"[actions.staged]
system = "shop"
tier = "reversible"
staged = true
params = { order = "string" }
write = { path = "/labels", json = { order = "${params.order}", ref = "${step.id}" } }

[actions.label]
system = "shop"
tier = "reversible"
params = { order = "string" }
write = { path = "/labels", json = { order = "${params.order}", ref = "${step.id}" } }"#;

/// Plans and faults, in which `NAME` is new each time, and the remedies that are chosen.
type Story = (Vec<Value>, Vec<Value>, Vec<Remedy>);

async fn die_everywhere(rig: &Rig, stories: Vec<Story>) {
    rig.add_agent("clerk", "acme", "stock.*", indoubt::domain::types::step::Tier::External).await;
    let crew = if matches!(rig.db, Db::Sqlite) { Crew::OneByOne } else { Crew::Serving };
    let (mut simulation, mut n) = (Simulation::on(rig, crew, MORE_ACTIONS).await, 0);
    for (plans, faults, remedies) in stories {
        for boundary in 0.. {
            n += 1;
            let named =
                |json: &Value| serde_json::from_str(&json.to_string().replace("NAME", &format!("n{n}"))).unwrap();
            rig.shop.put(&format!("charges/n{n}"), json!({ "customer": "1", "amount": 90_000, "refunded": 0 }));
            rig.shop.put(&format!("orders/n{n}"), json!({ "status": "new", "day": "Monday" }));
            faults.iter().for_each(|fault| rig.fault(named(fault)));
            let (deaths, mut left) = (simulation.deaths, remedies.clone());
            simulation.die_after(boundary);
            for plan in &plans {
                let agent = if plan["elevation"].is_null() { "bot" } else { "clerk" };
                simulation.submit(agent, &named(plan)).await.unwrap();
            }
            simulation.settle(&mut left).await;
            simulation.die_after(i64::MAX);
            rig.shop.clear_faults();
            rig.clock.advance(Span::hours(3));
            simulation.work(1_000).await;
            if simulation.deaths == deaths {
                assert!(left.is_empty() && boundary >= 2, "{left:?} not chosen in {boundary} boundaries of {plans:?}");
                break;
            }
        }
    }
    println!("{} deaths", simulation.deaths);
    assert_eq!(simulation.broken().await, [""; 0]);
    simulation.stop().await;
}

async fn of_writes(rig: &Rig) {
    let (calm, mut elevated) =
        (|plan, remedies: &[Remedy]| (vec![plan], Vec::new(), remedies.to_vec()), saga([waybill("NAME")]));
    elevated["elevation"] = json!({ "reason": "Once" });
    let stories = vec![
        calm(saga([reserve("NAME"), waybill("NAME")]), &[]),
        calm(saga([1, 2, 3].map(|n| step("label", json!({ "order": format!("NAME {n}") })))), &[]),
        calm(refund_on("NAME", 60_000), &[Approve, Approve]),
        calm(refund_on("NAME", 100), &[Edit, Reject]),
        calm(batch((0..4).map(|n| mail(&format!("NAME {n}")))), &[Approve]),
        calm(saga([step("slot.book", json!({ "slot": "NAME" }))]), &[Approve]),
        calm(saga([step("slot.book", json!({ "slot": "NAME" }))]), &[Reject]),
        calm(saga([step("payout.create", json!({ "supplier": "NAME", "amount": 5 }))]), &[Approve]),
        calm(saga([step("staged", json!({ "order": "NAME" }))]), &[Approve]),
        calm(elevated, &[Approve]),
    ];
    die_everywhere(rig, stories).await;
}

async fn of_doubts(rig: &Rig) {
    let fault = |on: &str, applies: usize| vec![json!({ "on": on, "with": "NAME", "applies": applies, "status": 502 })];
    let unfound = |remedies: &[Remedy]| (vec![saga([waybill("NAME")])], fault("POST /waybills", 0), remedies.to_vec());
    let stories = vec![
        (vec![saga([waybill("NAME")])], fault("POST /waybills", 1), vec![]),
        (vec![saga([reserve("NAME")])], fault("POST /reservations", 1), vec![]),
        (vec![saga([voucher("NAME", 5)])], fault("POST /vouchers", 1), vec![Applied]),
        unfound(&[Retry]),
        unfound(&[Probe, Wait, Escalate, NotApplied]),
        (vec![saga([reserve("NAME"), voucher("NAME", 5)])], fault("POST /vouchers", 0), vec![Compensate]),
        (vec![refund_on("NAME", 1), refund_on("NAME", 2)], fault("POST /refunds", 0), vec![Approve, Approve, Release]),
    ];
    die_everywhere(rig, stories).await;
}

async fn of_mismatches_and_undos(rig: &Rig) {
    let altered = json!({ "on": "POST /tags", "cut": true, "alters": { "tag": "other" } });
    let tag = saga([step("ticket.tag", json!({ "ticket": "NAME", "tag": "a" }))]);
    let mismatch = |remedy| (vec![tag.clone()], vec![altered.clone()], vec![remedy]);
    let refuse = |on: &str| json!({ "on": on, "applies": 0, "status": 403 });
    let undone = |first, faults: Vec<Value>, remedies| {
        (vec![saga([first, voucher("NAME", 5)])], [vec![refuse("POST /vouchers")], faults].concat(), remedies)
    };
    let mut stories = vec![
        mismatch(Adopt),
        mismatch(Keep),
        undone(step("order.reschedule", json!({ "order": "NAME", "day": "Friday" })), vec![], vec![]),
        undone(waybill("NAME"), vec![json!({ "on": "POST /waybills", "applies": 2, "cut": true })], vec![Compensate]),
    ];
    stories.extend([Retry, Continue, Done, Accept].map(|remedy| {
        let mut story = undone(reserve("NAME"), vec![refuse("POST /reservations/")], vec![remedy]);
        if matches!(remedy, Continue | Accept) {
            story.0[0]["steps"].as_array_mut().unwrap().insert(0, waybill("NAME"));
        }
        story
    }));
    die_everywhere(rig, stories).await;
}
