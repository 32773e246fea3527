//! Lets the tries of one request take turns in this process. Between processes, the store keeps them to one run.

use crate::domain::value::digest::Digest;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::sync::OwnedMutexGuard;

#[derive(Default)]
pub struct Intakes(Mutex<HashMap<Digest, Weak<tokio::sync::Mutex<()>>>>);

impl Intakes {
    pub async fn turn_for(&self, request: Digest) -> OwnedMutexGuard<()> {
        let line = {
            let mut lines = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            lines.retain(|_, line| line.strong_count() > 0);
            let line = lines.get(&request).and_then(Weak::upgrade).unwrap_or_default();
            lines.insert(request, Arc::downgrade(&line));
            line
        };
        line.lock_owned().await
    }
}
