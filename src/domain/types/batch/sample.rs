//! Chooses the items that an approver must open.

use indexmap::IndexMap;

use super::findings::{BatchFinding, FindingKind};
use super::item::Item;
use super::{Summary, is_short};
use crate::domain::value::digest::Digest;
use crate::domain::value::text::spaced;

/// How many are chosen for a reason at most, and how many at random, in a batch and in a large one.
const CHOSEN: [usize; 2] = [12, 20];
const RANDOM: [usize; 2] = [3, 5];

/// The places up to `length`, in an order that only the seed tells.
pub fn shuffled(length: usize, seed: Digest) -> Vec<usize> {
    let mut places: Vec<usize> = (0..length).collect();
    places.sort_by_cached_key(|at| rank(*at, seed));
    places
}

fn rank(place: usize, seed: Digest) -> Digest {
    Digest::of(&[seed.bytes(), &(place as u64).to_be_bytes()])
}

pub fn draw(items: &[Item], findings: &[BatchFinding], seed: Digest, large: bool) -> Vec<(usize, String)> {
    let (summary, mut sample) = (Summary::of(items), IndexMap::<usize, String>::new());
    for spread in summary.amounts.iter().filter(|spread| spread.least != spread.most) {
        sample.extend([(spread.extremes[1], "largest".into()), (spread.extremes[0], "smallest".into())]);
    }
    for finding in findings {
        for at in finding.places.iter().take(if matches!(finding.kind, FindingKind::Double | FindingKind::Shared) {
            2
        } else {
            1
        }) {
            sample.entry(*at).or_insert_with(|| spaced(finding.kind));
        }
    }
    // Which item stands for its category is left to the seed too, so that the agent cannot dress one up.
    for category in summary.categories.iter().filter(|category| category.values.len() > 1) {
        for ((value, _), places) in category.values.iter().zip(&category.places).rev() {
            if sample.len() < CHOSEN[usize::from(large)] && !places.iter().any(|at| sample.contains_key(at)) {
                let chosen = places.iter().min_by_key(|at| rank(**at, seed));
                sample.extend(chosen.map(|at| {
                    (*at, format!("{} {}", category.field, if is_short(value) { value } else { "variant" }))
                }));
            }
        }
    }
    sample.truncate(CHOSEN[usize::from(large)]);
    let random: Vec<usize> = shuffled(items.len(), seed).into_iter().filter(|at| !sample.contains_key(at)).collect();
    sample.extend(random.into_iter().take(RANDOM[usize::from(large)]).map(|at| (at, "random".into())));
    sample.into_iter().collect()
}
