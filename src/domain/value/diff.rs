//! Sets two states side by side: fields by path, list items by id or else by content, and long text by line.

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::alignment::align;
use super::json::Json;

/// Comparing takes time that grows with the square of the length, and has no clock to stop it.
const MOST_PIECES: usize = 2_000;

/// One field on each side. `None` means that the side does not have it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    pub path: String,
    pub before: Option<Json>,
    pub left: Option<Json>,
    pub right: Option<Json>,
    pub equal: bool,
}

pub fn rows(before: Option<&Json>, left: &Json, right: &Json) -> Vec<Row> {
    let mut out = Vec::new();
    walk(String::new(), [before, Some(left), Some(right)], &mut out);
    out
}

fn walk(path: String, sides: [Option<&Json>; 3], out: &mut Vec<Row>) {
    let [before, left, right] = sides;
    let by_id = sides.iter().flatten().all(|json| has_ids(json));
    let mut children = sides.map(|side| side.map(|json| children(json, by_id)).unwrap_or_default());
    let mut keys: IndexSet<String> = children[1].keys().chain(children[2].keys()).cloned().collect();
    if let (false, Some(Json::Array(left)), Some(Json::Array(right))) = (by_id, left, right) {
        (keys, children[2]) = aligned_with(left, right);
        if let Some(Json::Array(before)) = before {
            children[0] = aligned_with(left, before).1;
        }
    }
    // A side that is null, empty or of another type is shown whole, so that it does not read as missing.
    let opens = |at: usize| sides[at].is_none() || !children[at].is_empty();
    let same_type = left.zip(right).is_none_or(|(left, right)| left.kind() == right.kind());
    let is_root_object = path.is_empty() && [left, right].iter().any(|side| matches!(side, Some(Json::Object(_))));
    if keys.is_empty() || !(is_root_object || (same_type && opens(1) && opens(2))) {
        let equal = left.zip(right).is_some_and(|(left, right)| left.same(right));
        return out.push(Row { path, before: before.cloned(), left: left.cloned(), right: right.cloned(), equal });
    }
    for key in keys {
        let inner =
            if path.is_empty() || key.starts_with('[') { format!("{path}{key}") } else { format!("{path}.{key}") };
        walk(inner, [0, 1, 2].map(|at| children[at].get(&key).copied()), out);
    }
}

/// The keys of both lists in their order, and the items of `other` under them. An item is named by its place in `left`, or
/// as `[+3]` by its own if `left` lacks it.
fn aligned_with<'a>(left: &[Json], other: &'a [Json]) -> (IndexSet<String>, IndexMap<String, &'a Json>) {
    let mut keys = IndexSet::new();
    let mut items = IndexMap::new();
    for (in_left, in_other) in align(left, other) {
        let key = match (in_left, in_other.unwrap_or_default()) {
            (Some(at), _) => format!("[{at}]"),
            (None, at) if at >= left.len() => format!("[{at}]"),
            (None, at) => format!("[+{at}]"),
        };
        items.extend(in_other.map(|at| (key.clone(), &other[at])));
        keys.insert(key);
    }
    (keys, items)
}

/// Whether `json` is no list, or one whose items each have an `id` of their own.
fn has_ids(json: &Json) -> bool {
    let Json::Array(items) = json else { return true };
    let ids: IndexSet<String> = items.iter().filter_map(|item| item.get("id").map(Json::plain)).collect();
    ids.len() == items.len()
}

fn children(json: &Json, by_id: bool) -> IndexMap<String, &Json> {
    match json {
        Json::Array(items) => items
            .iter()
            .enumerate()
            .map(|(at, item)| match item.get("id").filter(|_| by_id) {
                Some(id) => (format!("[{}]", id.plain()), item),
                None => (format!("[{at}]"), item),
            })
            .collect(),
        other => other.fields().map(|(key, value)| (key.clone(), value)).collect(),
    }
}

/// The fields of `ours` that `theirs` does not show.
pub fn differing<'a>(ours: &'a Json, theirs: &'a Json) -> impl Iterator<Item = (&'a String, &'a Json)> {
    ours.fields().filter(|(name, value)| !theirs.get(name).is_some_and(|found| found.shows(value)))
}

/// Those fields, if there are any: `amount (100 times ours) and status`. A power of ten points at a wrong unit.
pub fn in_words(ours: &Json, theirs: &Json) -> Option<String> {
    let ratio = |a: &Json, b: &Json| {
        let ratio = a.as_decimal()?.checked_div(b.as_decimal()?)?.normalize().to_string();
        ["10", "100", "1000"].contains(&ratio.as_str()).then_some(ratio)
    };
    let field = |(name, ours): (&String, &Json)| match theirs.get(name).map(|it| (ratio(it, ours), ratio(ours, it))) {
        Some((Some(times), _)) => format!("{name} ({times} times ours)"),
        Some((_, Some(part))) => format!("{name} (1/{part} of ours)"),
        _ => name.clone(),
    };
    Some(super::text::list(differing(ours, theirs).map(field))).filter(|fields| !fields.is_empty())
}

/// A stretch of text, and whether the other side lacks it.
pub type Piece = (String, bool);

/// Splits two texts into stretches that are shared and stretches that changed.
pub fn changed_characters(left: &str, right: &str) -> [Vec<Piece>; 2] {
    let sides: [Vec<char>; 2] = [left.chars().collect(), right.chars().collect()];
    let whole = || [vec![(left.to_owned(), left != right)], vec![(right.to_owned(), left != right)]];
    if sides.iter().any(|side| side.len() > MOST_PIECES) {
        return whole();
    }
    let ops = capture_diff_slices(Algorithm::Myers, &sides[0], &sides[1]);
    // Marking the few letters that unrelated words happen to share is only noise.
    if similar::diff_ratio(&ops, sides[0].len(), sides[1].len()) < 0.6 {
        return whole();
    }
    let mut pieces = [Vec::new(), Vec::new()];
    for op in ops {
        let (tag, old, new) = op.as_tag_tuple();
        for (at, range) in [old, new].into_iter().enumerate().filter(|(_, range)| !range.is_empty()) {
            pieces[at].push((sides[at][range].iter().collect(), tag != DiffTag::Equal));
        }
    }
    pieces
}

/// Pairs the lines of two texts. `None` stands where a side has no such line.
pub fn paired_lines<'a>(left: Option<&'a str>, right: Option<&'a str>) -> Vec<[Option<&'a str>; 2]> {
    let sides: [Vec<&str>; 2] = [left, right].map(|side| side.iter().flat_map(|text| text.split('\n')).collect());
    let blocks = if sides.iter().any(|side| side.len() > MOST_PIECES) {
        vec![(0..sides[0].len(), 0..sides[1].len())]
    } else {
        let ops = capture_diff_slices(Algorithm::Patience, &sides[0], &sides[1]);
        ops.iter().map(|op| (op.old_range(), op.new_range())).collect()
    };
    let pair = |(old, new): (std::ops::Range<usize>, std::ops::Range<usize>)| {
        let old = &sides[0][old];
        let new = &sides[1][new];
        (0..old.len().max(new.len())).map(|at| [old.get(at).copied(), new.get(at).copied()]).collect::<Vec<_>>()
    };
    blocks.into_iter().flat_map(pair).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_removed_line_marks_only_its_own_fields() {
        let line = |n: usize, quantity: usize| format!(r#"{{"sku":"S{n}","name":"Item {n}","quantity":{quantity}}}"#);
        let order = |lines: Vec<String>| Json::parse(&format!(r#"{{"lines":[{}]}}"#, lines.join(","))).unwrap();
        let now = order((0..40).map(|n| line(n, 1)).collect());
        let after = order((0..40).filter(|n| *n != 3).map(|n| line(n, if n == 25 { 30 } else { 1 })).collect());
        let changed = Vec::from_iter(rows(None, &now, &after).into_iter().filter(|row| !row.equal).map(|row| row.path));
        assert_eq!(changed, ["lines[3].sku", "lines[3].name", "lines[3].quantity", "lines[25].quantity"]);
    }

    fn unequal(left: &str, right: &str) -> Vec<String> {
        let show = |side: &Option<Json>| side.as_ref().map_or("missing".into(), Json::to_string);
        rows(None, &Json::parse(left).unwrap(), &Json::parse(right).unwrap())
            .iter()
            .filter(|row| !row.equal)
            .map(|row| format!("{} {} {}", row.path, show(&row.left), show(&row.right)))
            .collect()
    }

    #[test]
    fn missing_null_empty_and_zero_are_told_apart() {
        assert_eq!(
            unequal(r#"{"a":null,"b":"","c":0,"d":[],"e":1.0}"#, r#"{"b":null,"c":"","d":[1],"e":1}"#),
            ["a null missing", r#"b "" null"#, r#"c 0 """#, "d [] [1]"]
        );
    }

    #[test]
    fn list_items_are_aligned_by_id() {
        let left = r#"{"lines":[{"id":"a","n":1},{"id":"b","n":2}]}"#;
        let right = r#"{"lines":[{"id":"b","n":3},{"id":"a","n":1}]}"#;
        assert_eq!(unequal(left, right), ["lines[b].n 2 3"]);
    }

    #[test]
    fn a_change_in_the_last_digit_is_marked() {
        let [left, right] = changed_characters("3544790567247868102", "3544790567247868103");
        assert_eq!(left, [("354479056724786810".into(), false), ("2".into(), true)]);
        assert_eq!(right[1], ("3".into(), true));
    }

    #[test]
    fn an_inserted_line_does_not_shift_the_rest() {
        assert_eq!(paired_lines(Some("a\nc"), Some("a\nb\nc")), [[Some("a"); 2], [None, Some("b")], [Some("c"); 2]]);
    }
}
