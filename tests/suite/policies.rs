//! Standing policies: what they cover, their caps, and their end.

use futures_util::future::join_all;
use indoubt::domain::log::chain::Purpose;
use indoubt::domain::types::command::{Command, CommandKind, SignedCommand};
use indoubt::domain::types::principal::Role;
use indoubt::domain::value::ids::DecisionId;
use indoubt::store::Submitted;

use crate::support::*;

on_both_stores!(
    a_policy_covers_what_its_condition_holds_for_and_is_recorded_apart,
    caps_count_what_is_in_doubt_and_not_what_failed,
    caps_hold_across_processes,
    a_policy_that_ends_before_the_send_hands_it_to_a_person,
    a_policy_is_made_from_a_case_with_a_preview,
);
on_sqlite!(
    a_policy_never_lifts_more_than_the_one_approval,
    a_bad_policy_is_refused,
    an_order_counts_only_once_and_only_if_signed
);

async fn grant(rig: &Rig, terms: &str) -> String {
    let line = format!(
        "policies add refund.create --tenant acme --when params.amount<=2000 --for 7d --reason routine --json {terms}"
    );
    rig.cli(&line).await.json()["id"].as_str().unwrap().into()
}

async fn state(rig: &Rig, run: Value) -> Value {
    rig.report(rig.submit(run).await).await["state"].take()
}

async fn a_policy_covers_what_its_condition_holds_for_and_is_recorded_apart(rig: &Rig) {
    let policy = grant(rig, "--count 10 --total 100").await;
    let covered = rig.submit(refund(2000)).await;
    assert_eq!(state(rig, refund_on("ch_2", 2001)).await, "awaiting_confirmation");
    assert_eq!(rig.effects(), ["Refunded €20.00 on ch_1"]);
    let ticket =
        rig.events(covered).await.into_iter().find(|event| event["type"] == "step_sending").unwrap()["ticket"].take();
    let listed = &rig.cli("policies list --json").await.json()[0];
    assert_eq!(
        json!([ticket["policy"], ticket["confirmation"]]),
        json!([{ "policy": policy, "version": listed["version"] }, null])
    );
    assert_eq!(json!([listed["used"], listed["grantor"]]), json!([{ "count": 1, "amount": 2000 }, "mei"]));
}

async fn caps_count_what_is_in_doubt_and_not_what_failed(rig: &Rig) {
    grant(rig, "--count 4 --total 50.00").await;
    rig.fault(json!({ "on": "POST /refunds", "applies": 0, "status": 402 }));
    rig.fault(json!({ "on": "POST /refunds", "applies": 0, "status": 500 }));
    assert_eq!([state(rig, refund(2000)).await, state(rig, refund(1999)).await], ["failed", "needs_human"]);
    let run = rig.submit(rig.refunds([2000, 2000, 1000, 1, 1])).await;
    let waits = "awaiting_confirmation";
    assert_eq!(rig.states(run).await, format!("{waits}: succeeded {waits} succeeded succeeded {waits}"));
    assert_eq!(rig.cli("policies list --json").await.json()[0]["status"], "used up");
}

async fn caps_hold_across_processes(rig: &Rig) {
    grant(rig, "--count 100 --total 50").await;
    let (servers, plan) = ([rig.serve().await, rig.serve().await], rig.refunds([1000; 16]));
    let steps = plan["steps"].as_array().unwrap().iter().enumerate();
    let replies =
        join_all(steps.map(|(n, step)| servers[n % 2].call("POST /v1/runs?wait=50s", saga([step.clone()])))).await;
    assert_eq!(replies.iter().filter(|(_, run)| run["state"] == "awaiting_confirmation").count(), 11, "{replies:#?}");
    assert_eq!(rig.effects().len(), 5);
}

async fn a_policy_that_ends_before_the_send_hands_it_to_a_person(rig: &Rig) {
    let policy = grant(rig, "--count 10 --total 100").await;
    let revoked = rig.propose(refund_on("ch_1", 500)).await.unwrap().run.id;
    rig.cli(&format!("policies revoke {policy}")).await.ok();
    rig.work().await;

    grant(rig, "--count 10 --total 100 --as noor").await;
    let orphaned = rig.propose(refund_on("ch_2", 500)).await.unwrap().run.id;
    rig.cli("operators revoke noor").await.ok();
    rig.work().await;
    for run in [revoked, orphaned] {
        assert_has(json!(rig.case(run).await.situation), "policy no longer covers it");
    }

    grant(rig, "--count 10 --total 100").await;
    rig.clock.advance(Span::hours(7 * 24 + 1));
    assert_eq!(state(rig, refund_on("ch_3", 500)).await, "awaiting_confirmation");
    assert_eq!(rig.shop.writes(), [""; 0]);
}

async fn a_policy_is_made_from_a_case_with_a_preview(rig: &Rig) {
    rig.approved(refund(700)).await;
    rig.approved(refund(9_000)).await;
    rig.decide(rig.submit(refund(800)).await, Remedy::Reject).await;
    let run = rig.submit(refund(1250)).await;
    let add = format!("policies add --from-case {} --count 5 --total 50 --for 1d", rig.case(run).await.id);
    let told = rig.cli(&format!("{add} --dry-run")).await.ok();
    assert_has(told, "covered 3 of the last 4 writes that needed a person, €27.50 in all. People rejected 1 of them.");
    assert_eq!(rig.cli("policies list --json").await.json(), json!([]));
    rig.cli(&format!("{add} --reason routine")).await.ok();
    assert_eq!(state(rig, refund_on("ch_2", 1250)).await, "succeeded");
    assert_eq!(rig.report(run).await["state"], "awaiting_confirmation");
}

async fn a_policy_never_lifts_more_than_the_one_approval(rig: &Rig) {
    rig.cli("policies add refund.create --tenant acme --agent bot --when true --count 99 --total 9999 --for 1d --reason all").await.ok();
    assert_eq!(state(rig, refund(500)).await, "succeeded");
    let with_a_mail = saga([refund_on("ch_3", 5)["steps"][0].clone(), mail("Hello")]);
    for run in [json!({ "steps": refund(500)["steps"], "repeat": true }), refund_on("ch_2", 60_000), with_a_mail] {
        assert_eq!(state(rig, run).await, "awaiting_confirmation");
    }
    rig.add_agent("other", "acme", "*", indoubt::domain::types::step::Tier::External).await;
    assert_has(
        rig.cli(&format!("submit {} --agent other --dry-run", rig.file("run.json", refund(7).to_string()))).await.ok(),
        "wait for a person",
    );
    assert_eq!(rig.cli("policies list --json").await.json()[0]["used"]["count"], 1);
    rig.amend_contract("policies = true", "").await;
    assert_eq!(state(rig, refund(7)).await, "awaiting_confirmation");

    rig.cli("policies add voucher.give --tenant acme --when params.amount<5000 --count 9 --total 99 --for 1d --reason small").await.ok();
    assert_eq!(state(rig, saga([voucher("Ann", 2500)])).await, "succeeded");
}

async fn a_bad_policy_is_refused(rig: &Rig) {
    rig.add_operator("sam", Role::Support, &[]).await;
    for (terms, told) in [
        ("mail.send --when true --count 1 --for 1d", "does not let a policy cover mail.send"),
        ("refund.create --when true --count 1 --for 1d", "needs a cap on the total"),
        ("refund.create --when true --count 1 --total 1.000 --for 1d", "the total: `1.000` is ambiguous"),
        ("refund.create --when params.amonut<5 --count 1 --total 1 --for 1d", "Did you mean `amount`?"),
        ("refund.create --when true --count 1 --total 1 --for 400d", "within a year"),
        ("refund.create --when true --count 1 --total 1 --for 1d --as sam", "`approver` role"),
    ] {
        rig.cli(&format!("policies add --tenant acme --reason why {terms}")).await.fails(1, told);
    }
    assert!(rig.app.registry.directory().await.unwrap().policies.is_empty());
}

async fn an_order_counts_only_once_and_only_if_signed(rig: &Rig) {
    let id = grant(rig, "--count 1 --total 5").await;
    rig.cli(&format!("policies revoke {id}")).await.ok();
    let mut policy = rig.app.registry.directory().await.unwrap().policies[&id.parse().unwrap()].policy.clone();
    for (signer, told) in [(&rig.mei, "granted before"), (&rig.noor, "signature is not mei's")] {
        let id = DecisionId::new(rig.app.now(), rig.app.setup.rng.random());
        let command = CommandKind::GrantPolicy(policy.clone().into());
        let order = Command {
            id,
            operator: rig.mei.name.clone(),
            ordered_at: rig.app.now(),
            command,
            typed: None,
            values: None,
        };
        let signed = rig.app.identity.unlock(&signer.name).await.unwrap().sign(Purpose::Order, &order);
        rig.app
            .store
            .submit_order(id, &Submitted::Order(SignedCommand { signed, typed: None, values: None }))
            .await
            .unwrap();
        rig.work().await;
        assert_has(rig.mei.until_taken(id).await.unwrap_err(), told);
        policy.id = id.to_string().parse().unwrap();
    }
    assert_eq!(state(rig, refund(5)).await, "awaiting_confirmation");
}
