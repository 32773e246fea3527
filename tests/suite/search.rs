//! Runs are found by each thing that a reviewer may know of them.

use indoubt::domain::projection::query::Query;
use indoubt::domain::types::principal::Role;
use indoubt::store::ListFilter;
use jiff::tz::TimeZone;

use crate::support::*;

on_both_stores!(each_part_of_a_search_narrows_it);
on_sqlite!(every_search_but_a_bare_word_starts_from_an_index, results_stay_text_in_a_spreadsheet);

async fn each_part_of_a_search_narrows_it(rig: &Rig) {
    rig.add_agent("other-bot", "other", "*", indoubt::domain::types::step::Tier::External).await;
    let shipment = rig.incident().await;
    let between = rig.app.now();
    rig.pass(Span::hours(1)).await;
    let refunded = rig.submit(refund(1250)).await;
    rig.decide_as(&rig.noor, refunded, Remedy::Approve, &[]).await.unwrap();
    rig.fault(json!({ "on": "POST /waybills", "status": 504, "applies": 0 }));
    let doubted = rig.submit(saga([waybill("a \"b\" c")])).await;
    let theirs = rig
        .cli(&format!("submit {} --agent other-bot --json", rig.file("plan.json", refund(1).to_string())))
        .await
        .json();
    let theirs: RunId = theirs["id"].as_str().unwrap().parse().unwrap();
    let case = rig.case(doubted).await.id;
    let find = async |text: &str| {
        let hits = rig.mei.search(Query::parse(text)?, 50).await;
        hits.map(|hits| Vec::from_iter(hits.iter().map(|hit| hit.run)))
    };
    for (text, runs) in [
        ("tenant:other".into(), vec![theirs]),
        ("target:charge/ch_1 tenant:acme".into(), vec![refunded]),
        (indoubt::audit::query_for_target("shipment/a \"b\" c"), vec![doubted]),
        ("action:waybill.create".into(), vec![doubted, shipment]),
        ("action:waybill.cancel".into(), vec![shipment]),
        ("state:partial,succeeded".into(), vec![refunded, shipment]),
        ("state:unknown".into(), vec![doubted]),
        ("tier:financial actor:noor".into(), vec![refunded]),
        ("actor:noor".into(), vec![refunded]),
        ("actor:bot actor:mei".into(), vec![shipment]),
        ("for:\"customer 8841\"".into(), vec![shipment]),
        ("id:re_101".into(), vec![refunded]),
        ("WB101".into(), vec![shipment]),
        ("FOUR orders".into(), vec![shipment]),
        ("agent:noor".into(), vec![refunded]),
        (case.to_string(), vec![doubted]),
        ("since:2020-01-01 14:30 UTC actor:noor".into(), vec![refunded]),
        ("http://127.0.0.1/a".into(), vec![]),
        ("Re: four orders".into(), vec![shipment]),
        ("Ade<ade@example.com> -42".into(), vec![shipment]),
        ("since:30m".into(), vec![theirs, doubted, refunded]),
        (format!("until:{between} tenant:acme"), vec![shipment]),
        ("100% ' OR 1=1 \0".into(), vec![]),
    ] {
        assert_eq!(find(&text).await.unwrap(), runs, "{text:?}");
    }
    for (text, told) in
        [("traget:x", "Did you mean `target`?"), ("state:partly", "`partial`"), ("since:01/02/2026", "is not a time")]
    {
        assert_has(find(text).await.unwrap_err().in_full(), told);
    }
    rig.add_operator("otto", Role::Reviewer, &["other"]).await;
    assert_eq!(rig.cli("--as otto audit search --json").await.json().as_array().unwrap().len(), 1);
    rig.cli("--as otto audit search --tenant acme").await.fails(1, "not a tenant of otto");
    let flags = "--action refund.create --actor noor --state succeeded --target charge/ch_1 --external-id re_101 --since 2020-01-01";
    let in_tokyo = run(rig.command().env("TZ", "JST-9").args(format!("audit search {flags}").split(' '))).await.ok();
    assert_has(
        in_tokyo,
        &rig.run(refunded).await.created_at.written(&TimeZone::fixed(jiff::tz::offset(9)), "%F %T JST"),
    );
}

async fn every_search_but_a_bare_word_starts_from_an_index(rig: &Rig) {
    let id = rig.submit(refund(1250)).await.to_string();
    for text in [
        "tenant:acme",
        "since:2h",
        "target:a",
        "action:a",
        "state:failed",
        "state:in_doubt",
        "actor:a",
        "for:a",
        "id:a",
        &id,
    ] {
        let (operator, now) = (rig.mei.name.clone(), rig.app.now());
        let list = ListFilter {
            tenants: vec![],
            typed: Default::default(),
            reader: indoubt::store::Reader::of(&operator, &Default::default()),
            now,
            zone: TimeZone::UTC,
        };
        let search = indoubt::audit::search_for(&Query::parse(text).unwrap(), list).unwrap();
        let plan = rig.app.store.plan_of(&search).await.unwrap();
        assert!(!plan.iter().any(|line| line.starts_with("SCAN")), "{text}: {plan:#?}");
    }
}

async fn results_stay_text_in_a_spreadsheet(rig: &Rig) {
    let goals = ["=1+1", " +1", "-1", "@SUM(A1)", "\t=1", "a\",=1;=2\r\n=3"];
    for (goal, amount) in goals.iter().zip(1..) {
        let mut plan = refund(amount);
        (plan["goal"], plan["on_behalf_of"]) = ((*goal).into(), (*goal).into());
        rig.submit(plan).await;
    }
    let text = rig.cli("audit search --format csv").await.ok();
    let rows: Vec<_> = csv::Reader::from_reader(text.as_bytes()).into_records().map(Result::unwrap).collect();
    assert_eq!((rows.len(), text.lines().count(), &rows[5][7]), (goals.len(), goals.len() + 1, "'=1+1"));
    assert!(rows.iter().flatten().all(|cell| !cell.trim_start().starts_with(['=', '+', '-', '@'])), "{text}");
    let lines = rig.cli("audit search --format jsonl").await.ok();
    assert_eq!(serde_json::from_str::<Value>(lines.lines().last().unwrap()).unwrap()["title"], "=1+1");
}
