//! A store is backed up and put back while it is in use, and sends nothing twice for it.

use indoubt::agent::{AgentSession, Submission};
use indoubt::domain::types::step::Tier;

use crate::support::*;

on_sqlite!(
    a_write_that_was_sent_after_the_backup_is_not_sent_again,
    stopping_a_write_that_may_have_gone_does_not_make_it_unsent,
    an_undo_that_was_sent_after_the_backup_is_not_sent_again,
    revocations_and_pauses_outlast_a_restore,
    a_restore_refills_no_policy,
    a_write_whose_run_was_lost_is_still_known_as_a_repeat,
    the_key_of_a_lost_run_stays_bound_if_that_run_wrote,
    an_erasure_outlasts_a_restore,
    an_erasure_reaches_the_old_copies_in_the_home_and_names_the_others,
    a_restore_over_a_store_that_cannot_be_read_trusts_no_token_and_no_write,
    a_store_file_that_is_swapped_for_an_older_one_is_held,
    a_backup_makes_a_new_home_and_a_bad_one_changes_nothing,
    a_restore_rebuilds_the_rows_and_refuses_a_broken_chain,
);

async fn approve(rig: &Rig, run: RunId) {
    let page = rig.case(run).await;
    rig.cli(&format!("cases decide {} approve --version {} --reason Checked --yes", page.id, page.version)).await.ok();
}

async fn reaches(rig: &Rig, run: RunId, states: &str) {
    until(states, async || rig.states(run).await == states).await;
}

async fn a_write_that_was_sent_after_the_backup_is_not_sent_again(rig: &Rig) {
    let (sent, unsent) = (rig.submit(refund(1250)).await, rig.submit(refund_on("ch_2", 700)).await);
    let (server, folder) = (rig.serve().await, rig.home().join("backup").display().to_string());
    rig.cli(&format!("store backup {folder}")).await.ok();
    approve(rig, sent).await;
    reaches(rig, sent, "succeeded: succeeded").await;

    assert_has(rig.cli(&format!("store restore {folder}")).await.ok(), "What it held until now is in");
    rig.cli("audit verify").await.fails(1, "breaks at event");
    let (_, fresh) = server.call("POST /v1/runs?wait=1s", saga([waybill("1001")])).await;
    rig.cli(&format!("runs cancel {sent}")).await.fails(1, "Nothing is sent or decided");
    assert_eq!(server.call(&format!("POST /v1/runs/{sent}/cancel"), "").await.0, 503);
    assert_eq!((&fresh["state"], rig.shop.writes().len()), (&json!("running"), 1));
    assert_has(rig.mei.status().await.unwrap().warning.unwrap(), "audit release");

    rig.cli("audit release --reason Restored").await.ok();
    reaches(rig, fresh["id"].as_str().unwrap().parse().unwrap(), "succeeded: succeeded").await;
    assert_has(&rig.case(sent).await.situation[0].text, "may have been sent already");
    approve(rig, sent).await;
    approve(rig, unsent).await;
    reaches(rig, sent, "succeeded: succeeded").await;
    reaches(rig, unsent, "needs_human: in_doubt").await;
    assert_has(&rig.case(unsent).await.situation[0].text, "put back to a backup");
    rig.cli(&format!("cases decide {} retry --reason Absent --yes", rig.case(unsent).await.id)).await.ok();
    reaches(rig, unsent, "succeeded: succeeded").await;
    assert_eq!(rig.effects(), ["Refunded €12.50 on ch_1", "Made waybill WB101 for 1001", "Refunded €7.00 on ch_2"]);
}

/// Backs the home up, lets `lost` happen, and goes back.
async fn lose(rig: &Rig, lost: impl Future) -> String {
    let folder = rig.home().join("backup").display().to_string();
    rig.cli(&format!("store backup {folder}")).await.ok();
    lost.await;
    let told = rig.cli(&format!("store restore {folder}")).await.ok();
    rig.cli("audit release --reason Restored").await.ok();
    told
}

async fn stopping_a_write_that_may_have_gone_does_not_make_it_unsent(rig: &Rig) {
    let (paid, items) = (rig.submit(refund(1250)).await, rig.submit(rig.refunds([100, 200])).await);
    let told = lose(rig, async {
        rig.decide(paid, Remedy::Approve).await;
        rig.limit("writes_per_run = 9").await;
    });
    assert_has(told.await, "Undone, so do it again: contract version 2 was applied.");
    assert_eq!(rig.case(paid).await.remedies, [Remedy::Approve, Remedy::Reject, Remedy::Wait]);
    rig.order(paid, RunOrder::Cancel).await;
    assert_eq!(rig.states(paid).await, "needs_human: succeeded", "it is found, and has no undo");
    assert!(rig.propose(refund(1250)).await.unwrap().duplicate);
    rig.decide(items, Remedy::Reject).await;
    let doubt = rig.case(items).await;
    assert!(doubt.kind == CaseKind::InDoubt && !doubt.remedies.contains(&Remedy::Retry), "nobody has approved it");
    assert_eq!(rig.shop.writes().len(), 1);
}

async fn an_undo_that_was_sent_after_the_backup_is_not_sent_again(rig: &Rig) {
    let run = rig
        .approved(saga([
            waybill("1001"),
            step(
                "mail.send",
                json!({ "to": "a@example.com", "subject": "Hi", "text": { "$from": "steps[0].result.id" } }),
            ),
        ]))
        .await;
    lose(rig, rig.decide(run, Remedy::Reject)).await;
    assert_eq!(rig.shop.writes().len(), 2);
    rig.decide(run, Remedy::Reject).await;
    rig.decide(run, Remedy::NotApplied).await;
    assert_eq!((rig.shop.writes().len(), rig.case(run).await.title.as_str()), (2, "Cancel waybill WB101"));
    // The first undo's id is in the lost part.
    rig.skip_the_checker();
}

async fn revocations_and_pauses_outlast_a_restore(rig: &Rig) {
    let leaked = rig.add_agent("leaky", "acme", "*", Tier::External).await;
    let rotated = rig.add_agent("rotated", "acme", "*", Tier::External).await;
    let changes = async {
        for line in
            ["agents revoke leaky", "agents rotate rotated", "pause system pay --reason Fraud", "operators revoke noor"]
        {
            rig.cli(line).await.ok();
        }
    };
    assert_has(lose(rig, changes).await, "were carried over");
    // The second restore replaces a store that has already parted from the backup.
    for _ in 0..2 {
        for token in [&leaked, &rotated] {
            assert_has(AgentSession::with_token(&rig.app, token).await.err().unwrap(), "has been revoked");
        }
        rig.cli("--as noor cases list").await.fails(1, "noor has been revoked");
        assert_eq!(rig.app.registry.directory().await.unwrap().pauses.len(), 1);
        rig.cli(&format!("store restore {}", rig.home().join("backup").display())).await.ok();
        rig.cli("audit release --reason Again").await.ok();
    }
    rig.submit(saga([waybill("1001")])).await;
    assert_eq!(rig.effects().len(), 1, "nothing is unknown, so a new write asks nobody");
}

async fn a_restore_refills_no_policy(rig: &Rig) {
    rig.amend_contract("tier = \"external\"", "tier = \"external\"\npolicies = true").await;
    rig.cli("policies add mail.send --tenant acme --when true --count 1 --for 1d --reason One").await.ok();
    lose(rig, rig.submit(saga([mail("First")]))).await;
    let second = rig.submit(saga([mail("Second")])).await;
    assert_eq!((rig.case(second).await.kind, rig.effects().len()), (CaseKind::Confirmation, 1));
    assert_has(rig.cli("policies list").await.ok(), "store went back");
    rig.skip_the_checker();
}

async fn a_write_whose_run_was_lost_is_still_known_as_a_repeat(rig: &Rig) {
    lose(rig, rig.submit(saga([waybill("1001")]))).await;
    let again = rig.submit(saga([waybill("1001")])).await;
    assert_has(rig.situation(again).await, "The same write was sent in a run that was lost");
    rig.submit(saga([waybill("1002")])).await;
    assert_eq!(rig.effects(), ["Made waybill WB101 for 1001", "Made waybill WB102 for 1002"]);
    rig.skip_the_checker();
}

async fn the_key_of_a_lost_run_stays_bound_if_that_run_wrote(rig: &Rig) {
    let submit = async |plan: Value, key: &str| {
        let session = AgentSession::with_token(&rig.app, &rig.token).await.unwrap();
        let accepted = session.submit(&Submission::parse(&plan.to_string()).unwrap(), Some(key.as_bytes())).await;
        rig.work().await;
        accepted.map(|accepted| accepted.run.id)
    };
    lose(rig, async {
        submit(saga([waybill("1001")]), "sent").await.unwrap();
        submit(refund(1250), "waiting").await.unwrap();
    })
    .await;
    rig.pass(Span::hours(48)).await;
    assert_has(submit(saga([waybill("1001")]), "sent").await.unwrap_err(), "wrote and was then lost in a restore");
    assert_has(submit(saga([waybill("1002")]), "sent").await.unwrap_err(), "came with another body");
    submit(refund(1250), "waiting").await.unwrap();
    assert_eq!(rig.effects().len(), 1);
    rig.skip_the_checker();
}

async fn an_erasure_outlasts_a_restore(rig: &Rig) {
    let ended = rig.approved(saga([text_to("+44 7700 900123", "Hi")])).await;
    let open = rig.submit(saga([text_to("+44 7700 900456", "Hi")])).await;
    let kept = rig.approved(saga([text_to("+44 7700 900789", "Hi")])).await;
    lose(rig, async {
        rig.decide(open, Remedy::Reject).await;
        for run in [ended, open] {
            rig.cli(&format!("audit erase --run {run} --reason Asked")).await.ok();
        }
    })
    .await;
    let has_values = async |run| !rig.app.store.all_secrets(run).await.unwrap().is_empty();
    assert_eq!([has_values(ended).await, has_values(open).await, has_values(kept).await], [false, false, true]);
}

async fn an_erasure_reaches_the_old_copies_in_the_home_and_names_the_others(rig: &Rig) {
    let text_for = async |customer: &str, phone: &str| {
        let run = rig.approved(json!({ "on_behalf_of": customer, "steps": [text_to(phone, "Hi")] })).await;
        rig.app.store.all_secrets(run).await.unwrap().remove(0).sealed
    };
    let (theirs, others) = (text_for("8841", "+44 7700 900123").await, text_for("77", "+44 7700 900456").await);
    let (mut lost, elsewhere) = (String::new(), tempfile::tempdir().unwrap());
    lose(rig, async { lost = text_for("99", "+44 7700 900789").await }).await;
    rig.cli(&format!("store backup {}", elsewhere.path().display())).await.ok();
    rig.skip_the_checker();

    let told = rig.cli("audit erase 8841 --tenant acme --reason Asked").await.ok();
    assert_has(told, &format!("may still hold them: the backup {}.", elsewhere.path().display()));
    assert_has(rig.cli("audit erase 99 --tenant acme --reason Asked").await.ok(), "in old copies of the store");
    rig.assert_no_file_has(&theirs).await;
    rig.assert_no_file_has(&lost).await;
    let files = rig.home_files().await;
    assert!(files.iter().any(|(file, text)| file.ends_with("backup/store.db") && text.contains(&others)));

    rig.file("store.before-a-disk-failed.db", "What is left of a store");
    rig.cli("audit erase 77 --tenant acme --reason Asked").await.fails(1, "may still hold the values");
}

async fn a_restore_over_a_store_that_cannot_be_read_trusts_no_token_and_no_write(rig: &Rig) {
    let told = lose(rig, async {
        rig.submit(saga([waybill("1001")])).await;
        let alter = "UPDATE events SET body = body || ' ' WHERE chain = 'tenant:acme' AND seq = 2";
        rig.sql(&format!("{}; {alter}", rig.db.drop_triggers())).await.unwrap();
    });
    assert_has(told.await, "tokens are suspended: bot");
    assert_has(rig.propose(saga([waybill("1001")])).await.err().unwrap(), "this token is suspended");
    rig.cli("agents resume bot").await.ok();
    let again = rig.submit(saga([waybill("1001")])).await;
    assert_eq!((rig.case(again).await.kind, rig.effects().len()), (CaseKind::Confirmation, 1));
    rig.skip_the_checker();
}

async fn a_store_file_that_is_swapped_for_an_older_one_is_held(rig: &Rig) {
    let (queued, older) = (rig.propose(saga([waybill("1001")])).await.unwrap().run.id, rig.home().join("older.db"));
    rig.app.store.copy_to(&older).await.unwrap();
    rig.work().await;
    rig.cli("audit anchor").await.ok();
    let on_older = format!("--store {}", older.display());
    let plan = rig.file("plan.json", saga([waybill("1002")]).to_string());
    let held = rig.cli(&format!("{on_older} submit {plan} --agent bot")).await;
    assert_has(held.err, "behind its anchors");
    rig.cli(&format!("{on_older} runs resume {queued}")).await.fails(1, "behind its anchors");
    assert_eq!(rig.shop.writes().len(), 1);
    rig.cli(&format!("{on_older} audit release --reason Swapped")).await.ok();
    let found = rig.cli(&format!("{on_older} runs resume {queued} --json")).await.json();
    assert_eq!((&found["steps"][0]["note"], rig.shop.writes().len()), (&json!("found by a probe"), 1));
    rig.skip_the_checker();
}

async fn a_backup_makes_a_new_home_and_a_bad_one_changes_nothing(rig: &Rig) {
    let (id, elsewhere) = (rig.approved(refund(1250)).await, tempfile::tempdir().unwrap());
    let (folder, home) = (elsewhere.path().join("b"), elsewhere.path().join("home"));
    let at_new = async |line: String| run(indoubt(&home).args(line.split(' '))).await;
    rig.cli(&format!("store backup {}", folder.display())).await.ok();
    rig.cli(&format!("store backup {}", folder.display())).await.fails(1, "is not empty");
    at_new(format!("store restore {}", folder.display())).await.ok();
    assert_eq!(at_new(format!("runs show {id} --json")).await.json()["state"], "succeeded");
    assert_has(at_new("audit verify".into()).await.ok(), "sends nothing until");

    let store = format!("sqlite:{}", folder.join("store.db").display());
    execute(&store, "DELETE FROM payloads WHERE scope <> 'installation'").await.unwrap();
    rig.cli(&format!("store restore {}", folder.display())).await.fails(1, "the backup does not verify");
    std::fs::remove_file(folder.join("backup.json")).unwrap();
    rig.cli(&format!("store restore {}", folder.display())).await.fails(1, "is not a whole backup");
    assert!(!rig.mei.status().await.unwrap().record_in_trouble);
}

async fn a_restore_rebuilds_the_rows_and_refuses_a_broken_chain(rig: &Rig) {
    rig.submit(refund(1250)).await;
    let (folder, summary) = (rig.home().join("backup"), rig.queue(&[]).await.remove(0).summary);
    let (store, restore) = (Db::Sqlite.url(&folder), format!("store restore {}", folder.display()));
    rig.cli(&format!("store backup {}", folder.display())).await.ok();
    execute(&store, "UPDATE cases SET summary = 'In other words'").await.unwrap();
    let restored = rig.cli(&restore).await;
    assert_has(&restored.err, "has another `summary`");
    restored.ok();
    assert_eq!(rig.queue(&[]).await[0].summary, summary);
    rig.cli("store rebuild").await.ok();
    rig.cli("audit release --reason Restored").await.ok();

    let alter = "UPDATE events SET body = body || ' ' WHERE chain = 'tenant:acme' AND seq = 2";
    execute(&store, &format!("{}; {alter}", rig.db.drop_triggers())).await.unwrap();
    rig.cli(&restore).await.fails(1, "the backup does not verify: the chain tenant:acme breaks at event 2");
    assert!(!rig.mei.status().await.unwrap().record_in_trouble);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_postgres_grants_let_indoubt_work_and_leave_events_alone() {
    let Some(db @ Db::Postgres { .. }) = Db::postgres().await else { return };
    Rig::play(db, async |rig| {
        let Db::Postgres { url, schema } = &rig.db else { unreachable!() };
        let (role, waiting) = (format!("{schema}_app"), rig.submit(saga([text_to("+44 7700 900123", "Hi")])).await);
        let grants = rig.cli(&format!("store grants {role}")).await.ok();
        rig.sql(&format!("CREATE ROLE {role}; {grants}")).await.unwrap();
        let limited = format!("{url}%20-c%20role%3D{role}");
        let plan = rig.file("plan.json", saga([waybill("1001")]).to_string());
        rig.sql("UPDATE cases SET title = 'Another'; DELETE FROM terms").await.unwrap();
        for line in [
            "store rebuild".into(),
            format!("submit {plan} --agent bot"),
            format!("cases decide {} approve --version 1 --reason Checked --yes", rig.case(waiting).await.id),
            format!("audit erase --run {waiting} --reason Asked"),
            "audit rotate".into(),
            "audit anchor".into(),
            "audit verify".into(),
        ] {
            assert_eq!(rig.cli(&format!("--store {limited} {line}")).await.code, 0, "{line}");
        }
        assert_eq!(rig.effects().len(), 2);
        for statement in ["UPDATE events SET body = ''", "DELETE FROM events", "TRUNCATE events"] {
            assert_has(execute(&limited, statement).await.unwrap_err(), "permission denied");
        }
        assert_has(execute(&limited, rig.db.drop_triggers()).await.unwrap_err(), "must be owner");
        rig.sql(&format!("DROP OWNED BY {role}; DROP ROLE {role}")).await.unwrap();
    })
    .await;
}
