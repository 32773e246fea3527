//! Seeded properties of the diff, templates, the table reader and the screen.

use crossterm::event::KeyCode;
use indoubt::agent::table::{self, TableOptions};
use indoubt::contract::{Contract, Vars};
use indoubt::domain::value::diff;
use indoubt::domain::value::json::Json;
use indoubt::domain::value::text::{visible, visible_json};
use proptest::prelude::*;

use crate::support::*;

const CONTRACT: &str = r#"
systems.s.url = "http://127.0.0.1:1"
[actions.a]
system = "s"
tier = "reversible"
params = { x = "string", y = "string?" }
write = { path = "/in/${params.x}/it", query = { q = "${params.x}" }, json = { whole = "${params.x}", part = "<${params.x}>" } }
"#;
const AWKWARD: &str = r#"([a-c /?#&=%+"\\;,${}\r\n\t\x1b\x00é林\u{202e}\u{200b}\u{301}]|\PC){1,12}"#;

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop::sample::select(vec![json!(null), json!(0), json!("0"), json!(""), json!(true), json!(1.5)]);
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::btree_map("[abc]", inner, 0..3).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_diff_shows_a_difference_exactly_when_there_is_one(left in any_json(), right in any_json()) {
        let [ours, theirs] = [&left, &right].map(|side| Json::parse(&json!({ "v": side }).to_string()).unwrap());
        prop_assert!(diff::rows(None, &ours, &ours).iter().all(|row| row.equal));
        prop_assert_eq!(diff::rows(None, &ours, &theirs).iter().all(|row| row.equal), left == right);
    }

    #[test]
    fn a_value_stays_one_value_in_a_path_a_query_and_a_body(x in AWKWARD) {
        let (contract, params) = (Contract::parse(CONTRACT, "test").unwrap(), Json::object([("x", x.as_str().into())]));
        let vars = Vars::within(Json::Null, "acme", "01ARZ3NDEKTSV4RRFFQ69G5FAV".parse().unwrap(), &params);
        let Ok(request) = contract.prepare(&contract.actions["a"], &vars, &contract, 0).request else {
            assert!(x.chars().all(|c| c == '.')); return Ok(());
        };
        let url = url::Url::parse(&format!("http://host{}", request.text().path)).unwrap();
        let path = url.path_segments().unwrap().map(|it| percent_encoding::percent_decode_str(it).decode_utf8_lossy());
        prop_assert_eq!(Vec::from_iter(path), ["in", &x, "it"]);
        prop_assert_eq!(Vec::from_iter(url.query_pairs().map(|(_, it)| it)), [&*x]);
        let body: Value = serde_json::from_str(&request.text().body.unwrap()).unwrap();
        prop_assert_eq!(body, json!({ "whole": x, "part": format!("<{x}>") }));
    }

    #[test]
    fn a_table_gives_back_the_cells_that_were_written(
        rows in prop::collection::vec(r#"[a-z][a-z0-9 ",;\t\né]{0,8}[a-z]"#, 1..4),
        gap in prop::sample::select(&b",;\t"[..]),
    ) {
        let mut writer = csv::WriterBuilder::new().delimiter(gap).terminator(csv::Terminator::CRLF).from_writer(Vec::new());
        writer.write_record(["x", "y"]).unwrap();
        rows.iter().for_each(|cell| writer.write_record([cell, "007"]).unwrap());
        let (contract, text) = (Contract::parse(CONTRACT, "test").unwrap(), writer.into_inner().unwrap());
        let read = table::read_text(&contract.actions["a"].params, &TableOptions::default(), str::from_utf8(&text).unwrap()).unwrap();
        let wanted = rows.iter().map(|cell| json!({ "x": cell, "y": "007" }));
        prop_assert_eq!(Vec::from_iter(read.rows.iter().map(|row| json!(row.params))), Vec::from_iter(wanted));
    }

    #[test]
    fn escaped_text_is_inert_and_escaped_json_means_the_same(text in AWKWARD) {
        let acts = |c: char| c.is_control() || "\u{202e}\u{200b}".contains(c);
        let (shown, json) = (visible(&text), visible_json(&json!(text).to_string()));
        prop_assert!(!shown.contains(acts) && !json.contains(acts));
        prop_assert_eq!(visible(&shown), &*shown);
        prop_assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }
}

#[tokio::test]
async fn no_keys_at_any_size_make_a_screen_panic() {
    let rig = Rig::at(Db::Sqlite, Default::default()).await;
    rig.incident().await;
    rig.outage(0..3, 502).await;
    for plan in [shipment(), rig.refunds(1..9), saga([text_to("+31612345678", "林\u{1b}")])] {
        rig.submit(plan).await;
    }
    let keys = prop::sample::select(Vec::from_iter(
        "1234567jkJGgzbvTRS?/:=>* HmnePAdlo][xar\n\n\n\t\x1b\x1b\x1b\x1b\x1b\x1b".chars(),
    ));
    let sizes = prop_oneof![(0..90_u16, 0..26_u16), (80..115_u16, 24..28_u16), (80..250_u16, 24..70_u16)];
    let mut bench = rig.bench().await;
    for (key, (cols, rows)) in samples((keys, sizes), 900) {
        rig.clock.advance(Span::seconds(1));
        bench.hit(match key {
            '\n' => KeyCode::Enter,
            '\t' => KeyCode::Tab,
            '\x1b' => KeyCode::Esc,
            key => KeyCode::Char(key),
        });
        bench.catch_up().await;
        assert!(bench.resize(cols, rows).lines().count() <= rows.into());
    }
}
