//! The real program in a real pseudo-terminal.

use tempfile::TempDir;

use crate::support::*;

on_both_stores!(one_case_of_each_kind_is_settled_by_keys, a_batch_is_approved_with_items_left_out);
on_sqlite!(
    pasted_and_held_keys_decide_nothing,
    the_terminal_is_restored_on_every_way_out,
    a_passphrase_is_asked_once_at_the_start,
    no_color_leaves_colour_out,
    long_text_is_edited_in_the_operators_editor,
);

const SIZE: (u16, u16) = (120, 36);

async fn one_case_of_each_kind_is_settled_by_keys(rig: &Rig) {
    rig.fault(json!({ "on": "POST /waybills", "alters": { "status": "assigned" } }));
    rig.fault(json!({ "on": "POST /invoices", "applies": 0, "cut": true }));
    rig.fault(json!({ "on": "POST /refunds", "cut": true, "alters": { "amount": 4320 } }));
    let (shipped, mismatched) = (rig.approved(shipment()).await, rig.approved(refund_on("ch_2", 4500)).await);
    let confirmed = rig.submit(refund(1250)).await;

    let mut pty = Pty::start(&[], rig.variables(), SIZE);
    pty.sees("Exactly as it will be sent").await;
    pty.choose("a", "Approve?").await;
    pty.press("y", "The run succeeded").await;
    pty.press("2", "It did not").await;
    pty.choose("x", "It did not?").await;
    pty.press("Billing has no such invoice", "no such invoice").await;
    pty.press("\r", "this run's next case").await;
    pty.press("f", "Skip it").await;
    pty.choose("c", "Skip it?").await;
    pty.press("y", "The run ended as partial").await;
    pty.press("2", "Adopt theirs").await;
    pty.choose("a", "Adopt theirs?").await;
    pty.press("y", "adopted their state").await;
    pty.sees("The run succeeded").await;
    pty.quit().await;

    assert_eq!(rig.effects()[2..], ["Refunded €43.20 on ch_2", "Refunded €12.50 on ch_1", "Cancelled merge mrg_101"]);
    let events = [rig.events(confirmed).await, rig.events(shipped).await, rig.events(mismatched).await].concat();
    let decided: Vec<_> = events.iter().filter(|event| event["type"] == "case_decided").collect();
    let remedies: Vec<_> = decided.iter().map(|event| &event["remedy"]).collect();
    assert_eq!(remedies, ["approve", "approve", "not_applied", "continue", "approve", "adopt"]);
    assert_eq!(decided[2]["reason"], "Billing has no such invoice");
    assert!(decided.iter().all(|event| event["spent_ms"].as_i64().unwrap() >= 300));
    assert_has(rig.cli("audit verify").await.ok(), "6 signed decisions");
}

async fn pasted_and_held_keys_decide_nothing(rig: &Rig) {
    let voucher = |customer: usize| saga([voucher(customer, 2500)]);
    rig.submit(voucher(0)).await;
    let mut pty = Pty::start(&[], rig.variables(), SIZE);
    pty.sees("Remedies").await;
    pty.choose("\x1b[200~ay\ray\r\x1b[201~", "pasted text").await;
    rig.propose(voucher(1)).await.unwrap();
    pty.sees("1/2").await;
    pty.press("j", "customer  1").await;
    pty.choose("ayjayjay\r", "pasted text").await;
    rig.propose(voucher(2)).await.unwrap();
    pty.press(&"a".repeat(200), "Confirm 3").await;
    pty.send("\x03");
    assert_eq!(pty.exit_code().await, 0);
    assert_has(rig.cli("audit verify").await.ok(), "0 signed decisions");
    assert_eq!(rig.shop.writes(), [""; 0]);
}

async fn the_terminal_is_restored_on_every_way_out(rig: &Rig) {
    for way in ["q", "aaaa\x03", "TERM", "INT", "HUP", "QUIT"] {
        let mut pty = Pty::start(&[], rig.variables(), SIZE);
        pty.sees("Nothing waits").await;
        let cooked = |pty: &Pty| format!("{:?}", pty.master.get_termios().unwrap().local_flags).contains("ICANON");
        assert!(pty.screen().alternate_screen() && !cooked(&pty));
        match way {
            "q" | "aaaa\x03" => pty.send(way),
            name => signal(pty.child.process_id().unwrap(), name).await,
        }
        assert_eq!(pty.exit_code().await, 0, "{way}");
        let restored =
            |screen: vt100::Screen| !screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste();
        until("the screen is restored", async || restored(pty.screen())).await;
        assert!(cooked(&pty), "{way}");
    }
}

async fn no_color_leaves_colour_out(rig: &Rig) {
    rig.submit(refund(1250)).await;
    for (no_color, coloured) in [("", true), ("1", false)] {
        let variables = [rig.variables(), vec![("NO_COLOR".into(), no_color.into())]].concat();
        let pty = Pty::start(&["--theme", "dark"], variables, SIZE);
        pty.sees("Remedies").await;
        let screen = pty.screen();
        let mut cells = (0..SIZE.1)
            .flat_map(|row| (0..SIZE.0).map(move |col| (row, col)))
            .filter_map(|(row, col)| screen.cell(row, col));
        assert_eq!(cells.any(|cell| [cell.fgcolor(), cell.bgcolor()] != [vt100::Color::Default; 2]), coloured);
    }
}

#[tokio::test]
async fn the_demo_opens_on_full_queues_changes_its_shop_and_leaves_nothing_behind() {
    let folder = TempDir::new().unwrap();
    let variables = ["TMPDIR", "HOME"].map(|name| (name.to_owned(), folder.path().display().to_string()));
    let mut pty = Pty::start(&["demo"], variables.into(), SIZE);
    pty.sees("Remedies").await;
    for words in ["In doubt 5", "Compensation 3", "Incidents 1"] {
        assert_has(pty.text(), words);
    }
    assert!(!pty.text().contains("No worker"), "{}", pty.text());
    pty.press("/640\r", "need two approvers").await;
    pty.choose("a", "Approve?").await;
    pty.press("y", "1 of 2 approvals").await;
    pty.choose("u", "You are now noor").await;
    pty.choose("a", "Approve?").await;
    pty.press("y", "Refunded €640.00 on ch_9Tz").await;
    pty.press("\x1b", "due first").await;
    pty.press("4", "2,000 writes").await;
    pty.sees("32 writes").await;
    pty.quit().await;
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
}

async fn a_batch_is_approved_with_items_left_out(rig: &Rig) {
    let run = rig.submit(rig.refunds((1..=32).map(|n| if n == 7 { 41_200 } else { 1_000 + n }))).await;
    let sample = rig.case(run).await.batch.unwrap().sample;
    let mut pty = Pty::start(&[], rig.variables(), SIZE);
    pty.sees("Sample: 0 of").await;
    pty.choose("a", "! Open").await;
    for opened in 1..=sample.len() {
        pty.press("\r", &format!("{opened} of {} opened", sample.len())).await;
    }
    pty.press("g", "#7, exactly").await;
    pty.choose("d", "Leave 1 row out").await;
    pty.press("\r", "Approve 31").await;
    pty.press("/>10.29 <11\r", "3 of 32").await;
    pty.choose("D", "Leave 3 rows out").await;
    pty.press("Not late\r", "Approve 28").await;
    pty.choose("a", "Approve 28?").await;
    pty.press("y", "28 done   4 left out").await;

    let mut charges: Vec<i64> =
        rig.effects().iter().map(|effect| effect.rsplit_once(" b").unwrap().1.parse().unwrap()).collect();
    charges.sort();
    assert_eq!(charges, Vec::from_iter((1..=29).filter(|n| *n != 7)));
    let reviewed = rig.events(run).await.into_iter().find(|event| event["type"] == "batch_reviewed").unwrap();
    assert!(sample.iter().all(|item| reviewed["opened"].as_array().unwrap().contains(&json!(item.step))));
    assert_eq!(reviewed["left_out"].as_array().unwrap().len(), 4);
}

async fn a_passphrase_is_asked_once_at_the_start(rig: &Rig) {
    let case = rig.case(rig.submit(saga([voucher("Ann", 2500)])).await).await.id;
    let key = || std::fs::read_to_string(rig.home().join("keys/operators/mei.key")).unwrap();
    let bare = key();
    run(rig.command().env("INDOUBT_NEW_PASSPHRASE", "correct horse").args(["operators", "passphrase"])).await.ok();
    assert!(!key().contains(bare.split('"').nth(1).unwrap()));
    rig.cli("cases list").await.ok();
    for line in [format!("cases decide {case} reject --reason no --yes"), "agents revoke bot".into()] {
        run(rig.command().env("INDOUBT_PASSPHRASE", "wrong").args(line.split(' ')))
            .await
            .fails(1, "passphrase is wrong");
    }

    let mut pty = Pty::start(&[], rig.variables(), SIZE);
    pty.sees("Passphrase for mei").await;
    pty.press("correct horse\r", "Remedies").await;
    pty.choose("a", "The run succeeded").await;
    run(rig.command().env("INDOUBT_PASSPHRASE", "correct horse").args(["operators", "passphrase", "--remove"]))
        .await
        .ok();
    assert_eq!(key(), bare);
}

async fn long_text_is_edited_in_the_operators_editor(rig: &Rig) {
    let run = rig.submit(saga([mail("Dear Ade,\nthe parcel left on Monday.")])).await;
    // It takes its answer from the terminal, clears that, and saves as an editor on Windows would.
    let editor = rig.home().join("my editor");
    let script = r#"printf 'Which day? '; read day; printf '\033[2J'; [ "$day" ] || exit 3
        edited=$(sed "s/Monday/$day/; s/\$/\r/" "$1"); printf '\357\273\277%s\n' "$edited" > "$1""#;
    std::fs::write(&editor, script).unwrap();
    let mut variables = rig.variables();
    variables.push(("EDITOR".into(), format!("sh '{}'", editor.display())));
    variables.push(("PATH".into(), std::env::var("PATH").unwrap()));

    let mut pty = Pty::start(&[], variables, SIZE);
    pty.sees("Remedies").await;
    pty.choose("e", "^o editor").await;
    pty.press("\x1b[A", "Monday.▏").await;
    pty.press("\x0f", "Which day?").await;
    pty.press("\r", "so the text is unchanged").await;
    pty.sees("Monday.▏").await;
    pty.press("\x0f", "Which day?").await;
    pty.press("Friday\r", "Friday.▏").await;
    pty.press("\r", "┃ the parcel left on Friday.").await;
    let report = rig.report(run).await.to_string();
    assert_has(&report, r#""Dear Ade,\nthe parcel left on Friday.""#);
}
