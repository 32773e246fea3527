//! The health figures, from runs that went through the engine.

use indoubt::domain::types::decision::Via;
use indoubt::operator::Choice;

use crate::support::*;

on_both_stores!(each_figure_counts_what_happened, a_sudden_rise_and_a_rubber_stamp_are_warned_of);
on_sqlite!(a_probe_that_people_overrule_can_be_retired, prometheus_s_own_parser_reads_the_metrics);

async fn health(rig: &Rig) -> Value {
    json!(rig.mei.health(Span::hours(24 * 7)).await.unwrap())
}

async fn each_figure_counts_what_happened(rig: &Rig) {
    rig.approved(refund(100)).await;
    rig.submit(refund(100)).await;
    rig.decide(rig.submit(refund(200)).await, Remedy::Reject).await;
    let edited = rig.submit(refund(300)).await;
    rig.decide_as(&rig.mei, edited, Remedy::Edit, &[("amount", "30")]).await.unwrap();
    rig.hand_in(&rig.mei, &rig.case(edited).await, Remedy::Approve).await.unwrap();
    rig.clock.advance(Span::seconds(9));
    rig.cli(&format!("cases flag {} Tiny", rig.case(rig.submit(refund_on("ch_2", 4)).await).await.id)).await.ok();
    rig.pass(Span::hours(73)).await;
    rig.outage(0..2, 502).await;
    rig.pass(Span::hours(5)).await;

    let found = health(rig).await;
    let figures =
        ["asked", "approved", "rejected", "edited", "expired", "duplicates", "questions", "in_doubt", "writes"];
    assert_eq!(figures.map(|name| found[name].as_u64().unwrap()), [4, 2, 1, 1, 1, 1, 1, 2, 4]);
    assert_eq!(json!([found["expired_share"], found["intervention_rate"]]), json!([0.25, 0.5]));
    assert_eq!(found["time_spent"]["median_ms"], 7_000);
    assert_eq!(found["confirmation_to_execution"]["p95_ms"], 9_001);
    assert_eq!(json!([found["queues"][0]["overdue"], found["causes"][0]["cases"]]), json!([2, 2]));
    assert_eq!(found["latest_questions"][0]["text"], "Tiny");
    assert_eq!(rig.cli("health --json").await.json()["duplicates"], 1);
    let outsider = rig.add_operator("ravi", indoubt::domain::types::principal::Role::Support, &["globex"]).await;
    assert_eq!(outsider.health(Span::hours(999)).await.unwrap().total.record, Default::default());
}

async fn a_sudden_rise_and_a_rubber_stamp_are_warned_of(rig: &Rig) {
    let hook = Listener::answering(|_, _| (200, json!({}))).await;
    rig.extend_contract(&format!("[alerts.chat]\nurl = '{}'\nformat = 'slack'\non = ['health']", hook.url)).await;
    for n in 0..10 {
        rig.decide(rig.submit(saga([voucher(n, 2_500)])).await, [Remedy::Approve, Remedy::Reject][n % 2]).await;
    }
    rig.pass(Span::hours(48)).await;
    assert_eq!(health(rig).await["warnings"], json!([]));
    for n in 10..30 {
        let run = rig.submit(saga([voucher(n, 2_500)])).await;
        let choice = Choice::new(Remedy::Approve, "ok", Via::Workbench);
        let page = rig.noor.page(rig.case(run).await.id).await.unwrap();
        rig.noor.decide(&page, &Choice { spent: Span::seconds(1), ..choice }).await.unwrap();
    }
    rig.work().await;
    let warnings = health(rig).await["warnings"].take();
    assert_eq!(
        Vec::from_iter(warnings.as_array().unwrap().iter().map(|it| &it["code"])),
        ["approval_rise", "rubber_stamp", "no_duplicates"]
    );
    for _ in 0..2 {
        rig.worker.alert_on_health().await.unwrap();
        rig.clock.advance(Span::seconds(6));
        rig.worker.deliver_alerts().await.unwrap();
    }
    assert_eq!(hook.heard("").len(), 1);
    assert_has(&hook.heard("")[0].body, "The approval rate of voucher.give has jumped from 50% to 100%");
}

async fn a_probe_that_people_overrule_can_be_retired(rig: &Rig) {
    rig.amend_contract("[systems.pay]", "[systems.pay]\ndown_after = 99").await;
    rig.fault(json!({ "on": "POST /refunds", "cut": true, "alters": { "amount": 1 }, "times": 7 }));
    for amount in 2..7 {
        rig.decide(rig.approved(refund(amount)).await, Remedy::Keep).await;
    }
    let mut bench = rig.bench().await;
    bench.press('6');
    bench.sees("overruled the probe of refund.create in 5 of 5").await;
    bench.press('X');
    bench.type_in("It reads the wrong field");
    bench.hit(crossterm::event::KeyCode::Enter);
    bench.worked("retired").await;
    let unprobed = rig.approved(refund(8)).await;
    assert!(!rig.events(unprobed).await.iter().any(|event| event.to_string().contains("\"records\":1")));
    rig.app
        .store
        .retire(
            indoubt::domain::value::ids::WorkerId::new(rig.app.now(), Default::default()),
            rig.app.now() + Span::hours(9_999),
        )
        .await
        .unwrap();
    rig.cli("probes restore refund.create --reason Mended").await.ok();
    assert_eq!(rig.case(rig.approved(refund_on("ch_2", 9)).await).await.kind, CaseKind::Mismatch);
}

async fn prometheus_s_own_parser_reads_the_metrics(rig: &Rig) {
    let Some(python) = python() else { return };
    rig.approved(refund(100)).await;
    rig.outage(0..2, 502).await;
    let mut command = rig.command();
    command.env("INDOUBT_METRICS_TOKEN", "scraper");
    let server = Server::start(command, &rig.token).await;
    assert_eq!(server.call("GET /metrics", "").await.0, 401);
    let text = server.request("GET /metrics").bearer_auth("scraper").send().await.unwrap().text().await.unwrap();
    let read = "import sys; from prometheus_client.parser import text_string_to_metric_families as read; \
        [print(s.name, *s.labels.values(), s.value) for family in read(sys.argv[1]) for s in family.samples]";
    let samples = run(tokio::process::Command::new(python).args(["-c", read, &text])).await.ok();
    [
        "indoubt_open_cases in_doubt 2",
        "indoubt_approval_ratio 7d 1",
        "indoubt_decision_seconds p50 7",
        "indoubt_workers 1",
    ]
    .iter()
    .for_each(|sample| assert_has(&samples, sample));
}
