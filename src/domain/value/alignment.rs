//! Finds which items of two lists belong together, where the items have no ids.

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::json::Json;

/// Comparing takes time that grows with the square of the length. Longer lists are paired by position.
const MOST_ITEMS: usize = 2_000;
/// How far ahead a changed item's counterpart is looked for.
const LOOKS_AHEAD: usize = 50;

/// The places of an item in the old list and in the new. An item that was removed or added has only one.
pub type Pair = (Option<usize>, Option<usize>);

/// Every item of both lists, once, in the order of both.
pub fn align(old: &[Json], new: &[Json]) -> Vec<Pair> {
    let mut pairs = Vec::new();
    if old.len().max(new.len()) > MOST_ITEMS {
        by_position(0..old.len(), 0..new.len(), &mut pairs);
        return pairs;
    }
    let [old_texts, new_texts] =
        [old, new].map(|items| Vec::from_iter(items.iter().map(|item| item.canonical().to_string())));
    for operation in capture_diff_slices(Algorithm::Myers, &old_texts, &new_texts) {
        let (tag, old_places, new_places) = operation.as_tag_tuple();
        if tag != DiffTag::Replace || old_places.len() == new_places.len() {
            by_position(old_places, new_places, &mut pairs);
            continue;
        }
        // Changed items stand beside removed or added ones, so each is paired with the one that is most like it.
        let mut next_old = old_places.start;
        let mut next_new = new_places.start;
        for at in old_places.clone() {
            let candidates = (next_new..new_places.end).take(LOOKS_AHEAD);
            let likeness = |other: &usize| shared_fields(&old[at], &new[*other]);
            let best = candidates.min_by_key(|other| std::cmp::Reverse(likeness(other)));
            let Some(best) = best.filter(|other| likeness(other) * 2 > old[at].fields().count()) else { continue };
            by_position(next_old..at, next_new..best, &mut pairs);
            pairs.push((Some(at), Some(best)));
            next_old = at + 1;
            next_new = best + 1;
        }
        by_position(next_old..old_places.end, next_new..new_places.end, &mut pairs);
    }
    pairs
}

fn by_position(mut old: std::ops::Range<usize>, mut new: std::ops::Range<usize>, pairs: &mut Vec<Pair>) {
    while !old.is_empty() || !new.is_empty() {
        pairs.push((old.next(), new.next()));
    }
}

fn shared_fields(old: &Json, new: &Json) -> usize {
    old.fields().filter(|(name, value)| new.get(name).is_some_and(|other| other.same(value))).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn aligned(old: &str, new: &str) -> String {
        let [old, new] = [old, new].map(|list| Json::parse(list).unwrap());
        let place = |place: Option<usize>| place.map_or("-".into(), |place| place.to_string());
        let pairs = align(old.items(), new.items()).into_iter().map(|(old, new)| place(old) + &place(new));
        Vec::from_iter(pairs).join(" ")
    }

    #[test]
    fn an_item_that_is_removed_or_added_moves_no_other() {
        assert_eq!(aligned(r#"["a","b","c"]"#, r#"["a","c"]"#), "00 1- 21");
        assert_eq!(aligned(r#"["b","c"]"#, r#"["a","b","c"]"#), "-0 01 12");
        assert_eq!(aligned(r#"["a","b"]"#, r#"["a","x"]"#), "00 11");
    }

    #[test]
    fn a_changed_item_beside_a_removed_one_keeps_its_counterpart() {
        let old = r#"[{"sku":1,"name":"a","n":1},{"sku":2,"name":"b","n":1}]"#;
        assert_eq!(aligned(old, r#"[{"sku":2,"name":"b","n":30}]"#), "0- 10");
    }
}
