//! A broken contract gets an error that points at its line.

use indoubt::contract::{Contract, STARTER};

use crate::support::assert_has;

/// The example in the file that `init` writes, with its comment marks taken off.
fn example() -> String {
    let example = STARTER.lines().skip_while(|line| !line.starts_with("# [systems"));
    example.map(|line| format!("{}\n", line.strip_prefix("# ").unwrap_or(""))).collect()
}

#[test]
fn the_starter_is_valid_with_and_without_its_comment_marks() {
    assert!(Contract::parse(STARTER, "file").unwrap().actions.is_empty());
    assert_eq!(Contract::parse(&example(), "file").unwrap().risks(&Default::default())[0].lost_reply, "probe");
}

#[test]
fn each_mistake_is_reported_at_its_line() {
    for (right, wrong, told) in [
        ("tier = ", "teir = ", "Did you mean `tier`?"),
        ("\"financial\"", "\"finance\"", "`finance` is not a value of `tier`"),
        ("system = \"pay\"", "system = \"pya\"", "there is no system `pya`"),
        ("http://127.0.0.1:8420", "127.0.0.1:8420", "must start with http://"),
        ("target = \"charge/${params.charge}", "target = \"charge/${params.chrage}", "Did you mean `charge`?"),
        ("target = \"charge/${params.charge}", "target = \"charge/${params.charge", "is never closed"),
        ("path = \"/v1/refunds\"", "path = \"/v1/${env.PAY_WRITE_KEY}\"", "`env` is not in scope here"),
        ("method = \"POST\"", "method = \"SEND\"", "not an HTTP method"),
        ("type = \"integer\"", "type = \"int\"", "`int` is not a type"),
        ("\"EUR\"", "\"EURO\"", "ISO 4217"),
        ("params.amount > 50000", "params.amount >", "not a valid expression"),
        ("then = \"two_person\"", "then = two_person", "needs quotes"),
        ("tier = ", "repeat_after = \"24\"\ntier = ", "is not a duration"),
        ("tier = ", "key = [\"amuont\"]\ntier = ", "there is no parameter `amuont`"),
        ("tier = ", "undo = { action = \"refund.undo\", strength = \"weak\" }\ntier = ", "there is no action"),
    ] {
        let text = example();
        let line =
            text[..text.find(right).unwrap()].lines().count() + usize::from(text.contains(&format!("\n{right}")));
        let error = Contract::parse(&text.replacen(right, wrong, 1), "file").err().expect(wrong);
        assert_has(error.in_full(), told);
        assert_has(&error.cause, &format!("file:{line}:"));
    }
}

#[test]
fn a_contract_past_a_limit_is_refused() {
    for (text, told) in [("#".repeat(2 << 20), "1 MiB"), (format!("a = {}", "[".repeat(100_000)), "file:1:")] {
        assert_has(Contract::parse(&text, "file").err().unwrap(), told);
    }
}

#[test]
fn no_expression_runs_the_parser_out_of_stack() {
    let forms = [
        ("(", ")"),
        ("[", "]"),
        ("size(", ")"),
        ("(')'+", ")"),
        ("1+", ""),
        ("1?1:", ""),
        ("!", ""),
        ("", ".a"),
        ("", "[0]"),
        ("1 in ", ""),
        ("1||", ""),
    ];
    for (open, close) in forms {
        let with = |depth| {
            example().replace("params.amount > 50000", &format!("{}tenant{}", open.repeat(depth), close.repeat(depth)))
        };
        assert!(Contract::parse(&with(5), "file").is_ok(), "{open}");
        for depth in [23, 24, 25, 90, 900] {
            let _ = Contract::parse(&with(depth), "file");
        }
        assert_has(Contract::parse(&with(5_000), "file").err().unwrap(), "expression");
    }
}
