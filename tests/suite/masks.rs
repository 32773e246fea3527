//! Sensitive values go out in the real request, and lie nowhere else but in the vault.

use crate::support::*;

on_both_stores!(planted_numbers_and_credentials_are_in_no_file_and_no_export, erasing_a_person_leaves_the_chain_whole);
on_sqlite!(
    an_erasure_says_when_a_reader_keeps_the_values_in_the_log,
    a_diff_shows_that_a_masked_value_changed,
    an_undo_and_a_later_step_get_the_real_value,
    a_mask_is_never_sent_in_a_value_s_place,
    a_masked_value_cannot_be_edited,
    a_batch_is_masked_and_erased_item_by_item,
    a_person_who_is_known_only_from_a_result_can_be_erased,
    a_policy_s_preview_says_what_it_could_not_see,
);

/// From a parameter, a snapshot, a reply, an error, and someone else's record in a probe's list.
const PLANTED: [&str; 5] = ["+44 7700 900101", "+44 7700 900202", "447700900303", "+44 7700 900404", "+44 7700 900505"];

const SMS: &str = r#"
[actions."sms.send"]
system = "mail"
title = "Text ${params.phone}"
link = "https://sms.example/${params.phone}"
tier = "external"
target = "phone/${params.phone}"
sensitive = { fields = ["phone", "msisdn"], subject = "${params.customer}" }
params = { customer = "string", phone = "string", text = "string" }
write = { path = "/texts", query = { n = "${params.phone}" }, json = { to = "${params.phone}", text = "${params.text}", ref = "${step.id}" } }
read = { path = "/accounts/${params.customer}", state = { landline = "${body.phone}" } }
probe = { path = "/texts", found = "body.data.filter(r, r.ref == step.id)" }
rules = [{ when = "int(params.phone) > 0", then = "confirm" }]

[systems.shop]"#;

async fn with_sms(rig: &Rig) {
    rig.amend_contract("[systems.shop]", SMS).await;
    rig.shop.put("accounts/8841", json!({ "phone": PLANTED[1] }));
}

fn sms(customer: &str, phone: &str, text: &str) -> Value {
    step("sms.send", json!({ "customer": customer, "phone": phone, "text": text }))
}

#[track_caller]
fn assert_clean(place: impl std::fmt::Debug, bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    // The last digits are the same in every spelling, and are too few to turn up in a digest with no letter beside them.
    let stands_alone = |part: &str| {
        text.match_indices(part).any(|(at, _)| !text[at + part.len()..].starts_with(|c: char| c.is_ascii_hexdigit()))
    };
    let found = PLANTED.iter().find(|number| text.contains(*number) || stands_alone(&number[number.len() - 6..]));
    assert_eq!(found, None, "in {place:?}");
    assert!(!text.contains("sandbox-write-key") && !text.contains("sandbox-read-key"), "a credential is in {place:?}");
}

async fn planted_numbers_and_credentials_are_in_no_file_and_no_export(rig: &Rig) {
    with_sms(rig).await;
    rig.shop.put("texts/sms_7", json!({ "to": PLANTED[4], "ref": "theirs" }));
    let (log, mut command) = (std::fs::File::create(rig.home().join("serve.log")).unwrap(), rig.command());
    command.stderr(log);
    let (server, mut runs, mut said) = (Server::start(command, &rig.token).await, Vec::new(), Vec::new());
    let number: i64 = PLANTED[2].parse().unwrap();
    let complaint = format!("{} {} is barred for key sandbox-write-key", "x".repeat(185), PLANTED[3]);
    for (phone, faults) in [
        (
            PLANTED[0],
            vec![
                json!({ "status": 429, "applies": 0, "message": PLANTED[0] }),
                json!({ "alters": { "msisdn": number }, "cut": true }),
            ],
        ),
        (PLANTED[3], vec![json!({ "status": 422, "applies": 0, "message": complaint })]),
    ] {
        for mut fault in faults {
            fault["on"] = "POST /texts".into();
            rig.fault(fault);
        }
        let mut plan = saga([sms("8841", phone, &format!("Is {phone} yours?")), mail(&format!("We texted {phone}."))]);
        (plan["goal"], plan["on_behalf_of"], plan["context"]) =
            (format!("Text {phone}").into(), phone.into(), json!({ "user_request": phone }));
        let (_, run) = server.call("POST /v1/runs", plan).await;
        let (id, case) = (run["id"].as_str().unwrap().to_owned(), run["steps"][0]["case"].as_str().unwrap());
        said.extend([
            run.to_string(),
            rig.cli(&format!("cases show {case}")).await.ok(),
            rig.cli("cases list").await.ok(),
        ]);
        rig.cli(&format!("cases decide {case} approve --version 1 --reason Checked --yes")).await.ok();
        said.push(server.call(&format!("GET /v1/runs/{id}?wait=60s"), "").await.1.to_string());
        runs.push(id);
    }
    assert_eq!(rig.effects(), [format!("Texted {}", PLANTED[0]), "Mailed ade@example.com".into()]);
    assert_has(&rig.shop.effects()[1].body, &format!("We texted {}.", PLANTED[0]));

    for id in &runs {
        for command in [
            "audit export --with-others -o - --run",
            "audit export --format markdown -o - --run",
            "replay --json",
            "runs show --json",
        ] {
            said.push(rig.cli(&format!("{command} {id}")).await.ok());
        }
    }
    said.push(rig.cli("audit search --format csv").await.ok());
    rig.cli(&format!("reveal {} --ask Dispute", runs[0])).await.ok();
    let case = rig.case(runs[0].parse().unwrap()).await.id;
    rig.cli(&format!("--as noor cases decide {case} approve --version 1 --reason Fine --yes")).await.ok();
    let revealed = rig.cli(&format!("reveal {}", runs[0])).await.ok();
    PLANTED[..3].iter().for_each(|number| assert_has(&revealed, number));
    assert!(!revealed.contains(PLANTED[4]), "another person's number is not kept");

    said.iter().for_each(|text| assert_clean(text, text.as_bytes()));
    rig.home_files().await.iter().for_each(|(file, text)| assert_clean(file, text.as_bytes()));
    assert_clean("the database", rig.db.dump(rig.home()).await.as_bytes());
    assert_has(std::fs::read_to_string(rig.home().join("serve.log")).unwrap(), "a write cannot be sent now");
}

async fn erasing_a_person_leaves_the_chain_whole(rig: &Rig) {
    with_sms(rig).await;
    let theirs = rig.approved(saga([sms("8841", PLANTED[0], "Hi")])).await;
    let other = rig.approved(saga([sms("77", PLANTED[3], "Hi")])).await;
    let waiting = rig.submit(saga([sms("8841", PLANTED[0], "Later")])).await;
    let sealed = rig.app.store.all_secrets(theirs).await.unwrap();
    rig.cli("--as noor audit erase 8841 --tenant acme --reason Asked").await.fails(1, "`admin` role");
    rig.cli("audit erase 8841 --tenant acme --reason Asked")
        .await
        .fails(1, &format!("still need their values: {waiting}"));
    rig.decide(waiting, Remedy::Approve).await;
    assert_eq!(rig.cli("audit erase 8841 --tenant acme --reason Asked --json").await.json()["runs"], json!([waiting]));
    let kept = async |run| rig.app.store.all_secrets(run).await.unwrap().len();
    assert!((kept(theirs).await, kept(waiting).await) == (0, 0) && kept(other).await > 0);
    rig.assert_no_file_has(&sealed[0].sealed).await;
    assert_has(rig.cli(&format!("replay {theirs}")).await.ok(), "mei           erased");
    assert_has(rig.cli(&format!("reveal {theirs}")).await.ok(), "The vault holds nothing");
    assert_eq!(
        rig.propose(saga([sms("8841", PLANTED[0], "Hi")])).await.unwrap().run.id,
        theirs,
        "it still counts as a repeat"
    );
}

async fn an_erasure_says_when_a_reader_keeps_the_values_in_the_log(rig: &Rig) {
    let run = rig.approved(saga([text_to(PLANTED[0], "Hi")])).await;
    let sealed = rig.app.store.all_secrets(run).await.unwrap().remove(0).sealed;
    let reader = rusqlite::Connection::open(rig.home().join("store.db")).unwrap();
    reader.execute_batch("BEGIN").unwrap();
    reader.query_row("SELECT * FROM vault", [], |_| Ok(())).unwrap();
    let erase = format!("audit erase --run {run} --reason Asked");
    let first = rig.cli(&erase).await;
    assert!(rig.home_files().await.iter().any(|(_, text)| text.contains(&sealed)));
    first.fails(1, "still holds them");
    drop(reader);
    rig.cli(&erase).await.ok();
    rig.assert_no_file_has(&sealed).await;
}

async fn a_diff_shows_that_a_masked_value_changed(rig: &Rig) {
    with_sms(rig).await;
    let run = rig.submit(saga([sms("8841", PLANTED[0], "Hi")])).await;
    rig.shop.put("accounts/8841", json!({ "phone": PLANTED[3] }));
    rig.decide(run, Remedy::Approve).await;
    let page = rig.case(run).await;
    let row = &page.comparisons[0].rows[0];
    assert!(row.path == "landline" && !row.equal && row.left != row.right, "{row:?}");
    assert_clean("the page", json!(page).to_string().as_bytes());
    rig.decide(run, Remedy::Approve).await;
    assert_eq!(rig.effects(), [format!("Texted {}", PLANTED[0])]);
}

async fn an_undo_and_a_later_step_get_the_real_value(rig: &Rig) {
    rig.amend_contract("tier = \"rewritable\"", "tier = \"rewritable\"\nsensitive = [\"address\"]").await;
    rig.shop.put("orders/1001", json!({ "address": "12 \"Old\" Street\nHaarlem" }));
    rig.fault(json!({ "on": "POST /waybills", "status": 422, "applies": 0 }));
    let later = step(
        "stock.reserve",
        json!({ "item": { "$from": "steps[0].result.address" }, "quantity": 1, "order": "1001" }),
    );
    let run = rig.submit(saga([readdress("21 New Street"), later, waybill("1001")])).await;
    rig.pass(Span::minutes(1)).await;
    assert_eq!(rig.states(run).await, "compensated: compensated compensated failed");
    assert_eq!(rig.effects()[1], "Reserved 1 × 21 New Street");
    assert_has(&rig.shop.effects()[3].body, r#""address":"12 \"Old\" Street\nHaarlem""#);
    assert!(!rig.db.dump(rig.home()).await.contains("Street"));
}

async fn a_mask_is_never_sent_in_a_value_s_place(rig: &Rig) {
    let run = rig.submit(saga([text_to(PLANTED[0], "Hi")])).await;
    let mask = rig.report(run).await["steps"][0]["params"]["phone"].as_str().unwrap().to_owned();
    assert_has(rig.propose(saga([mail(&format!("Tell me {mask}"))])).await.map(drop).unwrap_err(), "holds a mask");
    rig.hand_in(&rig.mei, &rig.case(run).await, Remedy::Approve).await.unwrap();
    rig.worker.apply_decisions().await.unwrap();
    for (damage, told) in
        [("UPDATE vault SET sealed = '00' || sealed", "was altered"), ("DELETE FROM vault", "no longer holds")]
    {
        rig.sql(damage).await.unwrap();
        assert_has(rig.worker.carry_on(run).await.unwrap_err(), told);
    }
    assert_eq!(rig.shop.writes(), [""; 0]);
}

async fn a_masked_value_cannot_be_edited(rig: &Rig) {
    let run = rig.submit(saga([text_to(PLANTED[0], "Hi")])).await;
    assert_has(rig.decide_as(&rig.mei, run, Remedy::Edit, &[("phone", PLANTED[1])]).await.unwrap_err(), "is masked");
    rig.decide_as(&rig.mei, run, Remedy::Edit, &[("text", "Hello")]).await.unwrap();
    rig.decide(run, Remedy::Approve).await;
    assert_has(&rig.shop.effects()[0].body, &format!(r#""to":"{}","text":"Hello""#, PLANTED[0]));
    assert_clean("the database", rig.db.dump(rig.home()).await.as_bytes());
}

async fn a_batch_is_masked_and_erased_item_by_item(rig: &Rig) {
    with_sms(rig).await;
    let run = rig
        .approved(batch(
            PLANTED.iter().zip(["a", "b", "c", "d", "e"]).map(|(phone, customer)| sms(customer, phone, "Hi")),
        ))
        .await;
    assert_eq!(rig.effects().len(), 5);
    assert_clean("the database", rig.db.dump(rig.home()).await.as_bytes());
    rig.cli("audit erase c --tenant acme --reason Asked").await.ok();
    let keys = rig.app.keys.require().unwrap();
    rig.cli("audit erase c --tenant acmee --reason Asked").await.fails(1, "no run has sensitive values");
    let left = json!(Vec::from_iter(
        rig.app.store.all_secrets(run).await.unwrap().iter().map(|it| keys.unlock(run, it).unwrap())
    ))
    .to_string();
    assert_eq!(PLANTED.map(|number| left.contains(number)), [true, true, false, true, true]);
}

async fn a_person_who_is_known_only_from_a_result_can_be_erased(rig: &Rig) {
    with_sms(rig).await;
    let mut later = sms("", PLANTED[0], "Hi");
    later["params"]["customer"] = json!({ "$from": "steps[0].result.id" });
    let run = rig.approved(saga([waybill("1001"), later])).await;
    rig.decide(run, Remedy::Approve).await;
    rig.cli(&format!("reveal {run} --ask Dispute")).await.ok();
    assert_eq!(rig.cli("audit erase WB101 --tenant acme --reason Asked --json").await.json()["runs"], json!([run]));
    rig.cli(&format!("--as noor reveal {run} --ask Dispute")).await.fails(1, "The vault holds nothing");
}

async fn a_policy_s_preview_says_what_it_could_not_see(rig: &Rig) {
    rig.amend_contract("sensitive = {", "policies = true\nsensitive = {").await;
    rig.approved(saga([text_to(PLANTED[0], "Hi")])).await;
    let preview = "policies add text.send --tenant acme --count 5 --for 1d --dry-run --when";
    assert_has(rig.cli(&format!("{preview} params.phone.startsWith('+44')")).await.ok(), "1 could not be judged");
    assert_has(rig.cli(&format!("{preview} params.text=='Hi'")).await.ok(), "covered 1 of");
}
