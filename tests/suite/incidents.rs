//! An incident keeps a query, notes and a state in the audit log, and is exported as a report and a bundle.

use indoubt::domain::types::incident::IncidentChange;

use crate::support::*;

on_both_stores!(
    an_incident_is_opened_noted_undone_and_closed,
    its_bundle_verifies_offline_and_holds_only_its_runs,
    its_query_keeps_its_times_and_hides_masked_values,
);
on_sqlite!(an_incident_needs_a_query_that_finds_writes);

async fn open(rig: &Rig, query: &str) -> RunId {
    let (order, id) = rig.mei.open_incident("The bot went wrong", query).await.unwrap();
    rig.work().await;
    rig.mei.until_taken(order).await.unwrap();
    id
}

async fn an_incident_is_opened_noted_undone_and_closed(rig: &Rig) {
    rig.submit(saga([reserve("pan")])).await;
    rig.approved(refund(2_400)).await;
    let id = open(rig, "agent:bot").await;
    rig.cli(&format!("incidents note {id} <b>prompt</b>")).await.ok();
    let page = rig.cli(&format!("incidents show {id} --json")).await.json();
    assert_eq!((&page["total"]["writes"], &page["notes"][0]["text"]), (&json!(2), &json!("<b>prompt</b>")));
    assert_eq!(
        Vec::from_iter(page["by_allowed_by"].as_array().unwrap().iter().map(|it| &it["key"])),
        ["automatic", "mei"]
    );
    assert_eq!(rig.queue(&[]).await.len(), 0, "an incident is no case");

    rig.cli(&format!("incidents undo {id} --yes")).await.ok();
    assert_eq!(rig.effects().last().unwrap(), "Cancelled reservation rsv_101");
    rig.cli(&format!("incidents close {id}")).await.ok();
    rig.cli("store rebuild").await.ok();
    assert_eq!(rig.cli("incidents list --json").await.json()[0]["open"], false);
}

async fn its_bundle_verifies_offline_and_holds_only_its_runs(rig: &Rig) {
    for item in ["pan", "bystander", "pot"] {
        rig.submit(saga([reserve(item)])).await;
    }
    let id = open(rig, "agent:bot -bystander").await;
    let [report, bundle] = ["report.md", "bundle.json"].map(|name| rig.file(name, ""));
    rig.cli(&format!("incidents export {id} -o {report}")).await.ok();
    assert_has(std::fs::read_to_string(report).unwrap(), "Reserve 1 × pot");
    let key = rig.cli(&format!("incidents export {id} -o {bundle} --json")).await.json()["key"].clone();
    let text = std::fs::read_to_string(&bundle).unwrap();
    assert!(text.contains("× pan") && !text.contains("× bystander"));

    let elsewhere = tempfile::tempdir().unwrap();
    let verify = async || {
        run(indoubt(elsewhere.path()).args(["audit", "verify", &bundle, "--key", key.as_str().unwrap()])).await
    };
    verify().await.ok();
    rig.file("bundle.json", text.replacen("× pot", "× lid", 1));
    assert_eq!(verify().await.code, 1);
}

async fn its_query_keeps_its_times_and_hides_masked_values(rig: &Rig) {
    rig.approved(saga([text_to("+44 7700 900418", "Hello")])).await;
    let id = open(rig, "+44 7700 900418 since:1h").await;
    rig.pass(Span::hours(3)).await;
    let page = rig.mei.incident(id).await.unwrap();
    assert_eq!(page.total.writes, 1);
    assert!(!json!([json!(page), json!(rig.events(id).await)]).to_string().contains("900418"));

    for note in ["phone:+447700900418", "Ade<+447700900418>'s number"] {
        rig.mei.change_incident(&page, IncidentChange::Noted, note).await.unwrap();
    }
    rig.work().await;
    let notes = rig.mei.incident(id).await.unwrap().notes;
    assert!(notes.len() == 2 && !json!(notes).to_string().contains("900418"), "{notes:?}");

    // Its hash would not find a write that has the same value in plain.
    rig.submit(saga([reserve("+447700900418")])).await;
    let (order, _) = rig.mei.open_incident("Both", "+447700900418").await.unwrap();
    rig.work().await;
    assert_has(rig.mei.until_taken(order).await.unwrap_err(), "masked in some writes and not in others");
}

async fn an_incident_needs_a_query_that_finds_writes(rig: &Rig) {
    rig.submit(saga([reserve("pan")])).await;
    for (query, told) in [
        ("", "needs a query"),
        ("agent:", "lacks a value"),
        ("teapot", "finds no write"),
        ("mine", "for each colleague"),
    ] {
        assert_has(rig.mei.open_incident("Wrong", query).await.unwrap_err(), told);
    }
    assert_eq!(rig.mei.incidents().await.unwrap(), []);
}
