//! What the operator has decided, and the store does not have yet. Quitting waits for it.

use std::sync::Arc;

use tokio::sync::watch;

use crate::domain::value::error::{Error, Result};

#[derive(Clone, Default)]
pub struct HandIns(Arc<watch::Sender<OnTheirWay>>);

#[derive(Default)]
struct OnTheirWay {
    count: usize,
    last_refusal: Option<Error>,
}

impl HandIns {
    /// It counts from this call on, and not only once the returned work is first polled.
    pub fn track<T, F: Future<Output = Result<T>>>(&self, work: F) -> impl Future<Output = Result<T>> + use<T, F> {
        let state = self.0.clone();
        state.send_modify(|state| state.count += 1);
        async move {
            let handed = work.await;
            state.send_modify(|state| {
                state.count -= 1;
                state.last_refusal = handed.as_ref().err().cloned().or(state.last_refusal.take());
            });
            handed
        }
    }

    pub fn are_pending(&self) -> bool {
        self.0.borrow().count > 0
    }

    /// Fails if one of those that were on their way is refused.
    pub async fn until_arrived(&self) -> Result<()> {
        self.0.send_modify(|state| state.last_refusal = None);
        let mut state = self.0.subscribe();
        let refusal = state.wait_for(|state| state.count == 0).await.ok().and_then(|state| state.last_refusal.clone());
        refusal.map_or(Ok(()), Err)
    }
}
