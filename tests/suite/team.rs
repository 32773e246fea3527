//! Several people on one queue: claims, notes, presence, history, and joining.

use crossterm::event::KeyCode;
use tempfile::TempDir;

use crate::support::*;

on_both_stores!(
    a_claim_keeps_others_off_until_it_is_released_taken_over_or_lapses,
    each_sees_the_other_s_claims_notes_and_presence,
    a_case_shows_how_the_like_was_decided_and_how_that_went,
    a_teammate_joins_with_two_commands_and_no_credential,
);

async fn a_claim_keeps_others_off_until_it_is_released_taken_over_or_lapses(rig: &Rig) {
    let run = rig.submit(refund(1_250)).await;
    let case = rig.case(run).await.id;
    let holder = async || rig.queue(&[]).await[0].claim.clone().map(|claim| claim.holder.to_string());
    assert_has(rig.cli(&format!("--as noor cases claim {case}")).await.ok(), "You claimed");
    assert_has(rig.decide_as(&rig.mei, run, Remedy::Approve, &[]).await.unwrap_err(), "noor has claimed");
    for line in ["claim", "release"] {
        rig.cli(&format!("cases {line} {case}")).await.fails(1, "noor has claimed");
    }
    rig.cli(&format!("cases claim {case} --take-over")).await.ok();
    assert_eq!(holder().await.unwrap(), "mei");
    rig.cli(&format!("cases release {case}")).await.ok();
    assert_eq!(holder().await, None);

    rig.add_operator("ravi", indoubt::domain::types::principal::Role::Reviewer, &[]).await;
    rig.cli(&format!("cases assign {case} ravi")).await.fails(1, "approver");
    rig.cli(&format!("cases assign {case} noor")).await.ok();
    assert_eq!(rig.cli("--as noor cases list --filter mine --json").await.json()[0]["id"], json!(case));
    rig.cli(&format!("cases claim {case} --take-over")).await.ok();
    rig.pass(Span::minutes(32)).await;
    assert_eq!((holder().await, rig.case(run).await.version), (None, 1));
    rig.decide(run, Remedy::Approve).await;
    assert_eq!(rig.events(run).await.iter().filter(|event| event["type"] == "case_handled").count(), 5);
}

async fn each_sees_the_other_s_claims_notes_and_presence(rig: &Rig) {
    rig.submit(refund(1_250)).await;
    let (mut mei, mut noor) = (rig.bench().await, Bench::start(rig, vec![rig.noor.clone()], |it| it).await);
    mei.sees("Remedies").await;
    noor.sees("mei is looking").await;
    noor.press('m');
    noor.worked("yours for").await;
    noor.press('n');
    noor.type_in("Asked billing");
    noor.hit(KeyCode::Enter);
    noor.worked("noor: Asked billing").await;
    for words in ["noor has it for", "noor is looking", "noor: Asked billing"] {
        mei.sees(words).await;
    }
    mei.press('@');
    mei.type_in("no such!");
    let refused = mei.hit(KeyCode::Enter);
    assert_has(&refused, "Assign to: no such!");
    mei.sees("None of them matches.").await;
    assert_has(mei.press('?'), "no such!?");
    mei.hit(KeyCode::Esc);
    assert_has(mei.press('a'), "noor has claimed this case. M takes it over.");
    mei.press('M');
    mei.worked("yours for").await;
    noor.sees("mei has it for").await;
    assert!(rig.effects().is_empty());
}

async fn a_case_shows_how_the_like_was_decided_and_how_that_went(rig: &Rig) {
    let (runs, other) = (rig.outage(0..4, 502).await, rig.outage(4..5, 504).await[0]);
    rig.decide(runs[0], Remedy::Retry).await;
    rig.decide(runs[1], Remedy::Retry).await;
    rig.decide_as(&rig.noor, runs[2], Remedy::NotApplied, &[]).await.unwrap();
    let shown = rig.cli(&format!("cases show {}", rig.case(runs[3]).await.id)).await.ok();
    assert_has(shown, "people chose “Retry once” 2 times (it went well), “It did not” once (it went well).");
    assert_eq!(rig.case(other).await.team.precedents, []);

    assert_eq!(rig.cli("cases list --closed --json").await.json().as_array().unwrap().len(), 3);
    let noors = rig.cli("cases list --filter by:noor --json").await.json();
    assert_eq!(json!([noors[0]["run"], noors[0]["remedy"], noors[1]]), json!([runs[2], "not_applied", null]));
}

async fn a_teammate_joins_with_two_commands_and_no_credential(rig: &Rig) {
    let (home, waiting, mut url) = (TempDir::new().unwrap(), rig.submit(refund(1_250)).await, rig.db.url(rig.home()));
    if let Db::Postgres { schema, .. } = &rig.db {
        let grants = rig.cli(&format!("store grants {schema}_desk --teammate")).await.ok();
        rig.sql(&format!("CREATE ROLE {schema}_desk; {grants}")).await.unwrap();
        url += &format!("%20-c%20role%3D{schema}_desk");
        assert_has(execute(&url, "UPDATE cases SET open = 0").await.unwrap_err(), "permission denied");
    }
    let at_home = async |line: &str| run(indoubt(home.path()).args(line.split(' '))).await;
    at_home(&format!("join {url} --operator noor")).await.fails(1, "is taken");
    let asked = at_home(&format!("join {url} --operator ravi")).await.ok();
    rig.cli(asked.lines().find_map(|line| line.trim().strip_prefix("indoubt ")).unwrap()).await.ok();

    let _server = rig.serve().await;
    let mut pty = Pty::start(&[], vec![("INDOUBT_HOME".into(), home.path().display().to_string())], (120, 36));
    pty.sees("Remedies").await;
    pty.choose("a", "Approve?").await;
    pty.press("y", "The run succeeded").await;
    pty.quit().await;
    assert_eq!(rig.states(waiting).await, "succeeded: succeeded");
    at_home("serve --listen 127.0.0.1:0").await.fails(1, "does not hold the installation's keys");
    if let Db::Postgres { schema, .. } = &rig.db {
        rig.sql(&format!("DROP OWNED BY {schema}_desk; DROP ROLE {schema}_desk")).await.unwrap();
    }
}
