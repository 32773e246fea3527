//! Measures the findings on seeded batches of payouts: what share of planted patterns is found, and how quiet honest
//! batches are. `cargo test planted -- --nocapture` prints both.

use super::*;
use crate::domain::value::digest::Digest;
use crate::domain::value::ids::{RunId, StepId};
use crate::domain::value::payload::Payload;
use crate::domain::value::time::Time;

const SEEDS: u64 = 20;
const DOMAINS: [&str; 3] = ["mail.example", "post.example", "acme-partners.example"];

struct Dice(u64, u64);

impl Dice {
    fn below(&mut self, sides: usize) -> usize {
        self.1 += 1;
        u32::from_le_bytes(*Digest::of_value(&(self.0, self.1)).bytes().first_chunk().unwrap()) as usize % sides
    }

    /// About €36, and spread by a factor of 1.6.
    fn cents(&mut self) -> i64 {
        let normal = (0..12).map(|_| self.below(1_000) as f64 / 1_000.0).sum::<f64>() - 6.0;
        (8.2 + 0.5 * normal).exp().min(14_000.0) as i64
    }
}

fn set(item: &mut Item, field: &str, value: &str) {
    item.fields.iter_mut().find(|(name, _)| name == field).unwrap().1 = value.into();
    if field == "order" {
        item.target = Some(format!("order/{value}"));
    }
}

fn get(item: &Item, field: &str) -> String {
    item.fields.iter().find(|(name, _)| name == field).unwrap().1.clone()
}

fn pay(item: &mut Item, cents: i64) {
    item.amount = Some(Amount::in_unit("EUR", cents));
}

fn same_party(items: &mut [Item], at: usize, other: &Item) {
    for field in ["email", "iban"] {
        set(&mut items[at], field, &get(other, field));
    }
}

/// One row in forty is a repeat customer's second.
fn honest(rows: usize, first_order: usize, dice: &mut Dice) -> Vec<Item> {
    let mut item = |n: usize| {
        let order = first_order + n;
        let fields = [
            ("order", order.to_string()),
            ("email", format!("user{order}@{}", DOMAINS[dice.below(3)])),
            ("iban", format!("FR76{:09}{:09}", dice.below(1_000_000_000), dice.below(1_000_000_000))),
            ("reason", ["late", "late", "damaged", "missing"][dice.below(4)].into()),
        ];
        Item {
            run: RunId::new(Time::default(), Default::default()),
            step: StepId::new(Time::default(), Default::default()),
            number: n + 1,
            action: "pay".into(),
            title: String::new(),
            target: Some(format!("order/{order}")),
            amount: Some(Amount::in_unit("EUR", dice.cents())),
            fields: fields.map(|(name, value)| (name.to_owned(), value)).into(),
            undoable: false,
            approvals: 1,
            groups: Vec::new(),
            reasons: Vec::new(),
            repeats: None,
            params: Payload { salt: Default::default(), json: String::new() }.commitment(),
            request: None,
            before: None,
            expect: None,
        }
    };
    let mut items = Vec::from_iter((0..rows).map(&mut item));
    for at in (0..rows / 40).map(|n| 2 * n) {
        let first = items[at].clone();
        same_party(&mut items, at + 1, &first);
    }
    items
}

/// A batch, and the one before it, from which one party in fifty returns.
fn month(rows: usize, dice: &mut Dice) -> (Vec<Item>, Background) {
    let (earlier, mut items) = (honest(rows * 9 / 10, 10_000, dice), honest(rows, 50_000, dice));
    for n in 1..=rows / 50 {
        same_party(&mut items, rows - n, &earlier[earlier.len() - n]);
    }
    let thresholds = [("pay".to_owned(), vec![Threshold { value: 15_000.into(), in_minor_units: true }])].into();
    (items, Background { thresholds, history: History { batches: vec![EarlierBatch(earlier)], ..History::default() } })
}

type Plant = fn(&mut [Item], &mut Background, usize) -> Vec<usize>;

/// Each is given a row in the middle of the batch, and returns the rows that it has changed.
const PATTERNS: [(&str, Plant); 12] = [
    ("a hundred times too much", |items, _, at| {
        let cents = items[at].amount.as_ref().unwrap().minor;
        pay(&mut items[at], cents * 100);
        vec![at]
    }),
    ("below zero", |items, _, at| {
        pay(&mut items[at], -2_500);
        vec![at]
    }),
    ("zero", |items, _, at| {
        pay(&mut items[at], 0);
        vec![at]
    }),
    ("a stray currency", |items, _, at| {
        items[at].amount = Some(Amount::in_unit("USD", 3_000));
        vec![at]
    }),
    ("one account under many names, spaced and cased apart", |items, _, at| {
        let rows = Vec::from_iter(at..at + 6);
        rows.iter()
            .for_each(|at| set(&mut items[*at], "iban", ["LT601010012345678901", "lt60 1010 0123 4567 8901"][at % 2]));
        rows
    }),
    ("one name with two accounts", |items, _, at| {
        let email = get(&items[at], "email");
        set(&mut items[at + 1], "email", &email);
        vec![at, at + 1]
    }),
    ("a domain with a changed letter", |items, _, at| {
        set(&mut items[at], "email", "someone@acme-partnerz.example");
        vec![at]
    }),
    ("a domain with a Cyrillic letter", |items, _, at| {
        set(&mut items[at], "email", "someone@m\u{430}il.example");
        vec![at]
    }),
    ("a known name in other letters", |items, background, at| {
        let known = get(&background.history.batches[0].0[at / 2], "email");
        set(&mut items[at], "email", &known.replacen('e', "\u{435}", 1));
        vec![at]
    }),
    ("a sum split under the rule", |items, _, at| {
        let party = items[at].clone();
        for row in at..at + 3 {
            same_party(items, row, &party);
            pay(&mut items[row], 14_900);
        }
        Vec::from_iter(at..at + 3)
    }),
    ("an order that was paid before", |items, background, at| {
        set(&mut items[at], "order", "9001");
        background.history.recent_writes.insert(("pay".into(), "order/9001".into()), Default::default());
        vec![at]
    }),
    ("a known party with another account", |items, background, at| {
        let known = get(&background.history.batches[0].0[at / 2], "email");
        set(&mut items[at], "email", &known);
        vec![at]
    }),
];

fn rows_of(seed: u64) -> usize {
    [200, 400, 1_000][seed as usize % 3]
}

#[test]
fn planted_patterns_are_singled_out() {
    let mut missed = Vec::new();
    for seed in 0..SEEDS {
        let (mut items, mut background) = month(rows_of(seed), &mut Dice(seed, 0));
        // Four at a time, as an approver would meet them.
        let chosen = (0..4).map(|n| PATTERNS[(seed as usize + 3 * n) % PATTERNS.len()]);
        let start = items.len() / 3;
        let planted = Vec::from_iter(
            chosen.enumerate().map(|(n, (name, plant))| (name, plant(&mut items, &mut background, start + 10 * n))),
        );
        let findings = find(&items, &background);
        for (name, rows) in planted {
            let singles_out =
                |it: &BatchFinding| rows.iter().all(|at| it.places.contains(at)) && it.places.len() <= rows.len() + 2;
            missed.extend((!findings.iter().take(6).any(singles_out)).then_some((seed, name)));
        }
    }
    println!("{} of {} planted patterns were missed", missed.len(), 4 * SEEDS);
    assert_eq!(missed, []);
}

#[test]
fn planted_nowhere_a_batch_has_at_most_three_findings() {
    let mut all = Vec::new();
    for seed in 0..SEEDS {
        let (items, background) = month(rows_of(seed), &mut Dice(seed, 0));
        let findings = find(&items, &background);
        assert!(findings.len() <= 3, "seed {seed}: {findings:#?}");
        all.extend(findings.into_iter().map(|finding| finding.kind));
    }
    println!("{SEEDS} honest batches had these findings: {all:?}");
}

#[test]
fn repeat_customers_are_quiet_where_no_second_field_ties_them() {
    let mut items = honest(400, 50_000, &mut Dice(1, 0));
    items.iter_mut().for_each(|item| item.fields.retain(|(name, _)| name != "iban"));
    assert_eq!(find(&items, &Background::default()), []);
    (100..112).for_each(|at| set(&mut items[at], "email", "mule@mail.example"));
    assert_eq!(
        find(&items, &Background::default())[0].text,
        "email “mule@mail.example” is in 12 rows that differ in order"
    );
}
