//! Who must approve: how many people, and of which groups.

use serde::{Deserialize, Serialize};

use super::case::Decided;
use crate::domain::value::ids::GroupName;
use crate::domain::value::text::list;

/// What one rule with `by` asks for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct GroupNeed {
    /// A person of any one of them counts.
    pub any_of: Vec<GroupName>,
    pub people: usize,
}

impl GroupNeed {
    pub fn is_met_by(&self, groups: &[GroupName]) -> bool {
        self.any_of.iter().any(|group| groups.contains(group))
    }

    /// `finance or legal`
    pub fn names(&self) -> String {
        Vec::from_iter(self.any_of.iter().map(GroupName::as_str)).join(" or ")
    }

    /// Adds this to `needs`, where the same groups are named only once.
    pub fn add_to(&self, needs: &mut Vec<GroupNeed>) {
        match needs.iter_mut().find(|need| need.any_of == self.any_of) {
            Some(same) => same.people = same.people.max(self.people),
            None => needs.push(self.clone()),
        }
    }
}

/// One approval counts towards `people`, and towards each group that its operator is in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Quorum {
    pub people: usize,
    pub groups: Vec<GroupNeed>,
}

impl Quorum {
    pub const ONE: Quorum = Quorum { people: 1, groups: Vec::new() };

    /// What is needed for both this and something that needs `people` and `groups`.
    pub fn and(mut self, people: usize, groups: &[GroupNeed]) -> Quorum {
        self.people = self.people.max(people);
        for need in groups {
            need.add_to(&mut self.groups);
        }
        self
    }

    /// What is still needed once a person of `groups` has approved.
    pub fn after_one_of(mut self, groups: &[GroupName]) -> Quorum {
        self.people = self.people.saturating_sub(1);
        for need in self.groups.iter_mut().filter(|need| need.is_met_by(groups)) {
            need.people = need.people.saturating_sub(1);
        }
        self.groups.retain(|need| need.people > 0);
        self
    }

    /// What is still needed after `approvals`.
    pub fn after(self, approvals: &[Decided]) -> Quorum {
        approvals.iter().fold(self, |missing, approval| missing.after_one_of(&approval.groups))
    }

    pub fn is_met(&self) -> bool {
        self.people == 0 && self.groups.is_empty()
    }

    /// How many approvals may come from outside its groups.
    fn open_places(&self) -> usize {
        self.people.saturating_sub(self.groups.iter().map(|need| need.people).max().unwrap_or(0))
    }

    pub fn is_open_to_all(&self) -> bool {
        self.groups.is_empty() || self.open_places() > 0
    }

    /// Whether an approval by a person of `groups` would count.
    pub fn takes_one_of(&self, groups: &[GroupName]) -> bool {
        self.is_open_to_all() || self.groups.iter().any(|need| need.is_met_by(groups))
    }

    /// `someone from finance and 2 people from legal or risk`
    pub fn in_words(&self) -> String {
        let people = |n| if n == 1 { "someone".into() } else { format!("{n} people") };
        let of_groups = self.groups.iter().map(|need| format!("{} from {}", people(need.people), need.names()));
        match (self.groups.as_slice(), self.open_places()) {
            ([], 1) => "a second person".into(),
            ([], _) => people(self.people),
            (_, 0) => list(of_groups),
            _ => format!("{}, with {}", people(self.people), list(of_groups)),
        }
    }

    pub fn until_sent(&self) -> String {
        let is_one = self.people <= 1 && self.groups.iter().map(|need| need.people).sum::<usize>() <= 1;
        format!("It is sent once {} {}.", self.in_words(), if is_one { "approves" } else { "approve" })
    }

    /// `needs finance, legal`, for a line of a queue. `None` if it needs no group.
    pub fn groups_in_brief(&self) -> Option<String> {
        let brief = |need: &GroupNeed| match need.people {
            1 => need.names(),
            people => format!("{people} from {}", need.names()),
        };
        let names = Vec::from_iter(self.groups.iter().map(brief));
        (!names.is_empty()).then(|| format!("needs {}", names.join(", ")))
    }
}
