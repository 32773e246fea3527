//! Random edits, deletions, swaps and truncations, in a store and in a bundle. Each must be found.

use indoubt::audit::{self, Trust};
use indoubt::domain::log::bundle::Bundle;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::support::*;

on_both_stores!(every_change_to_a_store_is_found, lost_texts_and_unreadable_salts_are_found);
on_sqlite!(every_change_to_a_bundle_is_found);

#[derive(Clone, Copy, Debug)]
enum Harm {
    Edit,
    Delete,
    Swap,
    Truncate,
}

/// Each with three numbers that pick where it strikes.
fn harms(cases: u32) -> Vec<(Harm, [usize; 3])> {
    let mut runner = TestRunner::new(seeded(cases));
    let harm = prop::sample::select(vec![Harm::Edit, Harm::Edit, Harm::Delete, Harm::Swap, Harm::Truncate]);
    let one = (harm, prop::array::uniform3(0..1_000_000_usize));
    (0..runner.config().cases).map(|_| one.new_tree(&mut runner).unwrap().current()).collect()
}

/// Each table, its key, and the columns that an edit may strike. Those that end in `+` hold numbers.
const TABLES: [(&str, &str, &str); 8] = [
    ("events", "chain, seq", "body previous hash mac signature run step texts n+ recorded_at+ key_id+"),
    ("payloads", "scope, commitment", "body salt commitment scope"),
    ("chains", "chain", "hash seq+ key_id+"),
    ("index_nodes", "id", "id body"),
    ("runs", "id", "state title agent tenant behalf turn+ events+ created_at+ due_at+"),
    ("steps", "id", "state note action fingerprint lane turn+ holds+"),
    ("cases", "id", "title kind remedies open+ version+ due_at+"),
    ("terms", "run, term", "term n+ created_at+"),
];

fn statements(harm: Harm, [table, row, column]: [usize; 3]) -> (&'static str, String) {
    let (table, key, columns) =
        TABLES[if matches!(harm, Harm::Edit | Harm::Delete) { table % 10 % TABLES.len() } else { 0 }];
    let picked = format!("SELECT {key} FROM saved ORDER BY {key} LIMIT 1 OFFSET {row} % (SELECT COUNT(*) FROM saved)");
    let (columns, one) = (Vec::from_iter(columns.split(' ')), format!("({key}) IN ({picked})"));
    let column = columns[column % columns.len()];
    let chain = format!("(SELECT chain FROM saved WHERE {one})");
    let seq = format!("(SELECT seq FROM saved WHERE {one})");
    let done = match (harm, column.strip_suffix('+')) {
        (Harm::Edit, Some(number)) => format!("UPDATE {table} SET {number} = {number} - 1000 WHERE {one}"),
        (Harm::Edit, None) => format!("UPDATE {table} SET {column} = '0' || {column} WHERE {one}"),
        (Harm::Delete, _) => format!("DELETE FROM {table} WHERE {one}"),
        // With the event before it, or for the first with the one after.
        (Harm::Swap, _) => {
            let other = format!("(CASE WHEN {seq} > 1 THEN {seq} - 1 ELSE 2 END)");
            format!(
                "UPDATE events SET seq = seq - {seq} - {other} WHERE chain = {chain} AND seq IN ({seq}, {other}); \
                UPDATE events SET seq = -seq WHERE seq < 0"
            )
        }
        (Harm::Truncate, _) => format!(
            "DELETE FROM events WHERE chain = {chain} AND seq >= {seq}; UPDATE chains SET seq = {seq} - 1, \
            hash = (SELECT previous FROM saved WHERE {one}) WHERE chain = {chain}"
        ),
    };
    (table, done)
}

async fn every_change_to_a_store_is_found(rig: &Rig) {
    rig.incident().await;
    rig.submit(refund(1250)).await;
    rig.app.integrity.anchor().await.unwrap();
    rig.sql(&format!("{}; CREATE TABLE heads AS SELECT * FROM chains", rig.db.drop_triggers())).await.unwrap();
    for (harm, picks) in harms(100) {
        let (table, statements) = statements(harm, picks);
        rig.sql(&format!("CREATE TABLE saved AS SELECT * FROM {table}; {statements}")).await.unwrap();
        assert!(!rig.verified().await.ok, "this went unnoticed: {statements}");
        let undo = |table: &str, from: &str| format!("DELETE FROM {table}; INSERT INTO {table} SELECT * FROM {from};");
        rig.sql(&format!("{} {} DROP TABLE saved", undo(table, "saved"), undo("chains", "heads"))).await.unwrap();
    }
}

async fn lost_texts_and_unreadable_salts_are_found(rig: &Rig) {
    rig.incident().await;
    rig.skip_the_checker();
    assert!(rig.verified().await.ok);

    let delete = "DELETE FROM payloads WHERE commitment IN (SELECT texts FROM events WHERE n = 0)";
    rig.sql(&format!("{}; {delete}", rig.db.drop_triggers())).await.unwrap();
    assert!(!rig.verified().await.ok);

    rig.sql("UPDATE payloads SET salt = '0' || salt WHERE scope <> 'installation'").await.unwrap();
    assert!(!rig.verified().await.ok);
}

fn strings(value: &mut Value) -> Vec<&mut String> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter_mut().flat_map(strings).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

async fn every_change_to_a_bundle_is_found(rig: &Rig) {
    let run = rig.incident().await;
    rig.submit(refund(1250)).await;
    let text = audit::bundle(&rig.app.integrity, rig.mei.seal(run, vec![], true).await.unwrap()).await.unwrap();
    let trust = Trust { key: rig.app.keys.pinned(), anchors: None };
    let verifies = |text: &str| Bundle::read(text).is_ok_and(|bundle| audit::verify_bundle(&bundle, &trust).ok);
    assert!(verifies(&text));
    let whole: Value = serde_json::from_str(&text).unwrap();
    for (harm, [part, at, other]) in harms(300) {
        let mut bundle = whole.clone();
        let list = bundle["contents"][["installation", "events", "payloads"][part % 3]].as_array_mut().unwrap();
        let (length, item) = (list.len(), at % list.len());
        match harm {
            // An event can also be taken out by passing it off as another run's.
            Harm::Delete
                if other % 2 == 0
                    && let Some(body) = list[item]["body"].as_str() =>
            {
                list[item] = indoubt::domain::value::digest::Digest::of(&[body.as_bytes()]).to_string().into();
            }
            Harm::Delete => drop(list.remove(item)),
            Harm::Swap => list.swap(item, (item + 1 + other % (length - 1)) % length),
            Harm::Truncate => list.truncate(item),
            Harm::Edit => {
                let mut all = strings(&mut bundle);
                let text = all.swap_remove(at % all.len());
                let (place, old) = text.char_indices().nth(other % text.chars().count()).unwrap();
                text.replace_range(place..place + old.len_utf8(), if old == '1' { "2" } else { "1" });
            }
        }
        assert!(!verifies(&bundle.to_string()), "{harm:?} at {:?} went unnoticed", [part, at, other]);
        assert!(!verifies(&text[..text.floor_char_boundary(at % (text.len() - 2))]));
    }
}
