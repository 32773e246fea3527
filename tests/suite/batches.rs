//! Batches: who is asked what, what a decision binds, and how the items then run.

use indoubt::domain::types::decision::Via;
use indoubt::domain::types::principal::Role;
use indoubt::domain::value::ids::RunId;
use indoubt::operator::Choice;

use crate::support::*;

on_both_stores!(
    the_size_decides_how_it_is_asked_and_who_may_answer,
    the_command_line_shows_the_sample_and_leaves_items_out,
    trouble_with_one_item_stops_no_other,
    a_batch_is_paused_resumed_and_cancelled,
    a_two_person_item_needs_two_people_unless_it_is_left_out,
);
on_sqlite!(
    the_summary_is_computed_and_the_sample_holds_what_stands_out,
    the_random_draw_differs_from_run_to_run,
    an_approval_with_an_unopened_sample_is_refused,
    a_batch_is_rejected_or_expires_whole,
    repeats_are_asked_for_apart_from_the_rest,
    items_on_one_target_do_not_void_each_other,
    a_pause_does_not_use_the_approval_up,
    a_rare_link_in_a_mailing_is_in_the_sample,
);

async fn kinds(rig: &Rig, run: RunId) -> Vec<CaseKind> {
    rig.run(run).await.cases().filter(|case| case.open).map(|case| case.kind).collect()
}

fn mails(tag: &str, count: usize) -> Value {
    batch((0..count).map(|n| mail(&format!("{tag} {n}"))))
}

async fn the_size_decides_how_it_is_asked_and_who_may_answer(rig: &Rig) {
    assert_eq!(kinds(rig, rig.submit(mails("a", 3)).await).await, [CaseKind::Confirmation; 3]);
    let (medium, large) = (rig.submit(mails("b", 4)).await, rig.submit(mails("c", 51)).await);
    assert_eq!(kinds(rig, medium).await, [CaseKind::Batch]);
    rig.decide_as(&rig.noor, medium, Remedy::Approve, &[]).await.unwrap();
    assert_has(rig.decide_as(&rig.noor, large, Remedy::Approve, &[]).await.unwrap_err(), "`batch_approver` role");
    rig.decide_as(&*rig.add_operator("bea", Role::BatchApprover, &[]).await, large, Remedy::Approve, &[])
        .await
        .unwrap();
    assert_eq!(rig.effects().len(), 55);

    rig.limit("one_by_one = 1\nlarge_batch = 2").await;
    assert!(!rig.case(rig.submit(mails("d", 2)).await).await.batch.unwrap().large);
    assert!(rig.case(rig.submit(mails("e", 3)).await).await.batch.unwrap().large);
}

async fn the_command_line_shows_the_sample_and_leaves_items_out(rig: &Rig) {
    let run = rig.submit(rig.refunds([500, 600, 700, 800, 40_000, 900, 950, 990, 995])).await;
    let listed = &rig.cli("cases list --kind batch --json").await.json()[0];
    assert_eq!(json!([listed["run"], listed["remedies"]]), json!([run, ["approve", "reject", "edit", "wait"]]));
    let (case, largest) = (listed["id"].as_str().unwrap(), rig.run(run).await.step_at(4).unwrap().id);
    let shown = rig.cli(&format!("cases show {case}")).await.ok();
    for part in ["€464.35 in all", "44 times the median", &largest.to_string(), r#"{"charge":"b5","amount":40000,"#] {
        assert_has(&shown, part);
    }
    assert_eq!(rig.cli(&format!("cases show {case} --all --json")).await.json()["items"].as_array().unwrap().len(), 9);
    let decide = format!("cases decide {case} approve --reason fine --version 1 --yes --leave-out");
    rig.cli(&format!("{decide} {run}")).await.fails(1, "is not in this batch");
    rig.cli(&format!("{decide} 1,2,3,4,5,6,7,8,9")).await.fails(1, "every item is left out");
    assert_has(rig.cli(&format!("{decide} {largest} --leave-out 1")).await.ok(), "7 done   2 left out");
    assert!(rig.effects().len() == 7 && !rig.effects().concat().contains("b5"));
    let events = rig.events(run).await;
    let of = |kind: &str| events.iter().find(|event| event["type"] == kind).unwrap();
    assert_eq!(json!([of("case_decided")["via"], of("batch_reviewed")["opened"]]), json!(["script", []]));
}

async fn trouble_with_one_item_stops_no_other(rig: &Rig) {
    rig.fault(json!({ "on": "POST /refunds", "with": "b1\"", "applies": 0, "status": 500 }));
    rig.fault(json!({ "on": "POST /refunds", "with": "b3\"", "applies": 0, "status": 402 }));
    let run = rig.submit(rig.refunds([500; 6])).await;
    rig.shop.put("charges/b2", json!({ "refunded": 500 }));
    rig.decide(run, Remedy::Approve).await;
    assert_eq!(
        rig.states(run).await,
        "needs_human: in_doubt awaiting_confirmation failed succeeded succeeded succeeded"
    );
    let mut open = kinds(rig, run).await;
    open.sort();
    assert_eq!(open, [CaseKind::Confirmation, CaseKind::InDoubt]);
}

async fn a_batch_is_paused_resumed_and_cancelled(rig: &Rig) {
    rig.fault(json!({ "on": "POST /mails", "delay_ms": 100, "times": 1000 }));
    let run = rig.submit(mails("a", 200)).await;
    let _server = rig.serve().await;
    rig.hand_in(&rig.mei, &rig.case(run).await, Remedy::Approve).await.unwrap();
    until("it has begun", async || !rig.effects().is_empty()).await;
    rig.mei.until_taken(rig.mei.order_run(run, RunOrder::Pause).await.unwrap()).await.unwrap();
    until("those that were out have ended", async || rig.run(run).await.active_steps().next().is_none()).await;
    let sent = rig.effects().len();
    assert_eq!(
        rig.mei.running_batches(String::new(), 9).await.unwrap()[0].summary,
        format!("paused · {} to go", 200 - sent)
    );

    rig.mei.order_run(run, RunOrder::Resume).await.unwrap();
    until("it goes on", async || rig.effects().len() > sent).await;
    rig.mei.until_taken(rig.mei.order_run(run, RunOrder::Cancel).await.unwrap()).await.unwrap();
    until("it has ended", async || rig.run(run).await.state.is_final()).await;
    let done = rig.effects().len();
    assert_eq!(rig.report(run).await["counts"], json!({ "succeeded": done, "cancelled": 200 - done }));
}

async fn a_two_person_item_needs_two_people_unless_it_is_left_out(rig: &Rig) {
    let run = rig.approved(rig.refunds([100, 200, 300, 400, 60_000])).await;
    assert_has(rig.decide_as(&rig.mei, run, Remedy::Approve, &[]).await.unwrap_err(), "a second person");
    assert_has(json!(rig.case(run).await.situation), "mei approved at");
    assert_eq!(rig.effects().len(), 0);
    let case = rig.case(run).await.id;
    rig.cli(&format!("--as noor cases decide {case} approve --reason fine --version 2 --yes --leave-out 1")).await.ok();
    assert_eq!(rig.states(run).await, "partial: rejected succeeded succeeded succeeded succeeded");

    let case = rig.case(rig.submit(rig.refunds([101, 201, 301, 401, 60_001])).await).await.id;
    rig.cli(&format!("cases decide {case} approve --reason fine --version 1 --yes --leave-out 5")).await.ok();
    assert_eq!(rig.effects().len(), 8);
}

async fn the_summary_is_computed_and_the_sample_holds_what_stands_out(rig: &Rig) {
    let mut plan = rig.refunds((1..=40).map(|n| if n == 7 { 41_200 } else { 1_000 + n }));
    plan["steps"][28]["params"]["charge"] = "b12".into();
    for (n, step) in plan["steps"].as_array_mut().unwrap().iter_mut().enumerate() {
        step["params"]["note"] =
            ["lost", "damaged", "late"][usize::from(n != 20) + usize::from(!(20..=23).contains(&n))].into();
    }
    let page = rig.case(rig.submit(plan).await).await;
    let batch = page.batch.unwrap();
    let summary = json!(batch.summary);
    assert_eq!(
        json!([summary["count"], summary["targets"], summary["amounts"][0]["total"]["minor"]]),
        json!([40, 39, 81_013])
    );
    assert_eq!(
        summary["categories"][1],
        json!({ "field": "note", "values": [["late", 36], ["damaged", 3], ["lost", 1]] })
    );
    let told: Vec<_> = page.findings.iter().map(|finding| finding.text.as_str()).collect();
    assert_eq!(told, ["1 amount is 40 times the median", "charge “b12” is in 2 rows", "note is “lost” in only 1 item"]);
    let numbers: Vec<usize> = batch.sample.iter().map(|item| item.number).collect();
    assert_eq!(numbers[..5], [7, 1, 12, 29, 21]);
    assert!((22..=24).contains(&numbers[5]) && numbers.len() == 9, "{numbers:?}");
}

async fn the_random_draw_differs_from_run_to_run(rig: &Rig) {
    let mut draws = std::collections::HashSet::new();
    for _ in 0..3 {
        let run = rig.submit(mails("same", 50)).await;
        draws.insert(Vec::from_iter(rig.case(run).await.batch.unwrap().sample.iter().map(|item| item.number)));
        assert!(!rig.report(run).await.to_string().contains("sample"));
        rig.order(run, RunOrder::Cancel).await;
    }
    assert_eq!(draws.len(), 3);
}

async fn an_approval_with_an_unopened_sample_is_refused(rig: &Rig) {
    let page = rig.case(rig.submit(mails("a", 10)).await).await;
    let mut choice = Choice::new(Remedy::Approve, "Fine.", Via::Workbench);
    assert_has(rig.mei.decide(&page, &choice).await.unwrap_err(), "3 more items of the sample");
    choice.picks.left_out.extend(page.batch.as_ref().unwrap().sample.iter().map(|item| item.step));
    assert_has(rig.mei.decide(&page, &choice).await.unwrap_err(), "1 more item of the sample");
}

async fn a_batch_is_rejected_or_expires_whole(rig: &Rig) {
    let (rejected, forgotten) = (rig.submit(mails("a", 4)).await, rig.submit(mails("b", 4)).await);
    rig.decide(rejected, Remedy::Reject).await;
    rig.pass(Span::hours(73)).await;
    assert_eq!(rig.states(rejected).await, "rejected: rejected rejected rejected rejected");
    assert_eq!(rig.states(forgotten).await, "expired: expired expired expired expired");
}

async fn repeats_are_asked_for_apart_from_the_rest(rig: &Rig) {
    rig.approved(mails("a", 5)).await;
    let run = rig.submit(mails("a", 10)).await;
    let repeats = rig.case(run).await;
    assert_eq!((kinds(rig, run).await.len(), repeats.title.as_str()), (2, "5 × mail.send (repeats)"));
    assert_has(json!(repeats.batch.unwrap().sample), "repeats a step of an earlier run");
    rig.decide(run, Remedy::Reject).await;
    let told = "5 rows may repeat earlier writes, and are asked for apart from this batch: #1, #2, #3, #4 and #5.";
    assert_has(json!(rig.case(run).await.purpose), told);
    assert_has(rig.report(run).await, "Of its 10 steps so far: 5 waiting for a person, 5 ended without effect.");
    rig.decide(run, Remedy::Approve).await;
    assert_eq!(rig.effects().len(), 10);
}

async fn items_on_one_target_do_not_void_each_other(rig: &Rig) {
    let run = rig.approved(batch((1..=5).map(|amount| refund(amount)["steps"][0].clone()))).await;
    assert_eq!(rig.report(run).await["counts"], json!({ "succeeded": 5 }));
    assert_eq!(rig.effects(), Vec::from_iter((1..=5).map(|cents| format!("Refunded €0.0{cents} on ch_1"))));
}

async fn a_pause_does_not_use_the_approval_up(rig: &Rig) {
    let run = rig.submit(mails("a", 4)).await;
    rig.cli(&format!("runs pause {run}")).await.ok();
    rig.decide(run, Remedy::Approve).await;
    rig.pass(Span::hours(5)).await;
    assert_eq!((rig.effects().len(), &rig.report(run).await["paused"]), (0, &json!(true)));
    rig.order(run, RunOrder::Resume).await;
    assert_eq!(rig.effects().len(), 4);
}

async fn a_rare_link_in_a_mailing_is_in_the_sample(rig: &Rig) {
    let notice = |n: usize| {
        let host = if n == 77 { "acme.example.com.evil.example" } else { "acme.example.com" };
        let text = format!("{} https://{host}/prices", "Our prices change. ".repeat(10));
        step("mail.send", json!({ "to": format!("{n}@example.com"), "subject": "Prices", "text": text }))
    };
    let batch = rig.case(rig.submit(batch((1..=100).map(notice))).await).await.batch.unwrap();
    assert_eq!(
        (batch.sample[0].number, batch.sample[0].notes[0].text.as_str()),
        (77, "It links to a site that is not ours.")
    );
    assert_eq!(batch.sample[0].outgoing.message.as_ref().unwrap().links[0].host, "acme.example.com.evil.example");
}
