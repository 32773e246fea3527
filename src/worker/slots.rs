//! Shares a worker's slots among tenants and systems. A run takes a slot while the worker has it in hand.
//!
//! Nobody gets a slot that would leave too few for others. So a system that hangs fills only its own share, and
//! whoever has no slot yet gets one while any is free.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::store::{Account, Crowd};

pub const SLOTS: usize = 256;

/// How many slots each account has.
#[derive(Default)]
pub struct Slots(Mutex<HashMap<Account, usize>>);

pub struct Slot {
    slots: Arc<Slots>,
    account: Account,
}

impl Slots {
    fn taken(&self) -> MutexGuard<'_, HashMap<Account, usize>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The error says whose share is full.
    pub fn take(self: &Arc<Self>, account: &Account) -> Result<Slot, Crowd> {
        let mut taken = self.taken();
        let count = |is_counted: &dyn Fn(&Account) -> bool| -> usize {
            taken.iter().filter(|(other, _)| is_counted(other)).map(|(_, slots)| slots).sum()
        };
        let free = SLOTS - count(&|_| true);
        let (tenant, system) = (Some(account.tenant.clone()), Some(account.system.clone()));
        if free == 0 {
            return Err(Crowd::default());
        }
        if count(&|other| other.system == account.system) >= 2 * free {
            return Err(Crowd { tenant: None, system });
        }
        if count(&|other| other.tenant == account.tenant) >= 4 * free {
            return Err(Crowd { tenant, system: None });
        }
        if count(&|other| other == account) >= free {
            return Err(Crowd { tenant, system });
        }
        *taken.entry(account.clone()).or_default() += 1;
        Ok(Slot { slots: self.clone(), account: account.clone() })
    }
}

impl Slot {
    /// For a run that goes on to `system`. `None` if that has no room.
    pub fn moved_to(self, system: &str) -> Option<Slot> {
        if self.account.system == system {
            return Some(self);
        }
        let slots = self.slots.clone();
        let account = Account { tenant: self.account.tenant.clone(), system: system.into() };
        drop(self);
        slots.take(&account).ok()
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut taken = self.slots.taken();
        taken.entry(self.account.clone()).and_modify(|slots| *slots -= 1);
        taken.retain(|_, slots| *slots > 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(slots: &Arc<Slots>, tenant: &str, system: &str) -> Vec<Slot> {
        let account = Account { tenant: tenant.into(), system: system.into() };
        std::iter::from_fn(|| slots.take(&account).ok()).collect()
    }

    #[test]
    fn one_account_takes_half_and_gives_it_back() {
        let slots = Arc::default();
        assert_eq!(fill(&slots, "acme", "shop").len(), SLOTS / 2);
        assert!(slots.taken().is_empty());
    }

    #[test]
    fn a_system_that_hangs_for_every_tenant_leaves_room_for_other_systems() {
        let slots = Arc::default();
        let _hung = Vec::from_iter((0..500).map(|tenant| fill(&slots, &tenant.to_string(), "hung")));
        assert!(fill(&slots, "0", "well").len() >= 10);
    }

    #[test]
    fn a_tenant_whose_systems_all_hang_leaves_room_for_other_tenants() {
        let slots = Arc::default();
        let _hung = Vec::from_iter((0..500).map(|system| fill(&slots, "acme", &system.to_string())));
        assert!(fill(&slots, "globex", "well").len() >= 10);
    }
}
