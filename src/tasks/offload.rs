//! Keeps a task with large input from holding up the others on its thread.
//!
//! Long work always begins with something large: a request, a reply, an answer of the store, or a commit. The code that
//! takes one of those in calls [`if_large`]. From then on, the thread hands its other tasks over before it polls this one.

use std::cell::Cell;
use std::future::poll_fn;

use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::task::{block_in_place, yield_now};

/// Parsing, masking and hashing this much takes a few milliseconds.
const LARGE_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    InPlace,
    /// It is offloaded from its next poll on.
    Asked,
    Offloaded,
}

tokio::task_local! {
    static STATE: Cell<State>;
}

/// Runs `work` as usual, until that calls [`now`] or [`if_large`]. Outside such a scope, those do nothing.
pub fn scope<F: Future>(work: F) -> impl Future<Output = F::Output> {
    let mut work = Box::pin(work);
    let polled = poll_fn(move |context| {
        if STATE.with(Cell::get) == State::InPlace {
            return work.as_mut().poll(context);
        }
        STATE.with(|state| state.set(State::Offloaded));
        blocking(|| work.as_mut().poll(context))
    });
    STATE.scope(Cell::new(State::InPlace), polled)
}

/// A [`scope`] that is offloaded from its start, for work whose size is not known.
pub fn all_of<F: Future>(work: F) -> impl Future<Output = F::Output> {
    // Boxed first, since the block would hold a large future twice.
    let work = Box::pin(work);
    scope(async {
        now().await;
        work.await
    })
}

/// Offloads the rest of the scope. It yields, so the caller can be cancelled here.
pub async fn now() {
    // Futures that are joined share a poll, and each of them must wait for the next.
    if STATE.try_with(Cell::get).is_ok_and(|state| state != State::Offloaded) && can_hand_over() {
        STATE.with(|state| state.set(State::Asked));
        yield_now().await;
    }
}

/// The same if the caller is about to work on `bytes` of input, and that is a lot.
pub async fn if_large(bytes: usize) {
    if bytes >= LARGE_BYTES {
        now().await;
    }
}

/// Runs `work` after the thread's other tasks have been handed over to another.
pub fn blocking<T>(work: impl FnOnce() -> T) -> T {
    if can_hand_over() { block_in_place(work) } else { work() }
}

fn can_hand_over() -> bool {
    Handle::try_current().is_ok_and(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread)
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(60);

    /// Takes in `bytes`, and keeps its thread until a second task has run, or for `at_most`. Says whether that task ran.
    async fn lets_others_run(bytes: usize, at_most: Duration) -> bool {
        if_large(bytes).await;
        let (ran, has_run) = mpsc::channel();
        tokio::spawn(async move { ran.send(()) });
        has_run.recv_timeout(at_most).is_ok()
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn only_large_work_gives_up_its_thread() {
        assert!(!tokio::spawn(scope(lets_others_run(LARGE_BYTES - 1, Duration::from_millis(50)))).await.unwrap());
        assert!(tokio::spawn(scope(lets_others_run(LARGE_BYTES, PATIENCE))).await.unwrap());
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn each_of_two_joined_futures_waits_until_it_is_offloaded() {
        let both = async { tokio::join!(if_large(LARGE_BYTES), lets_others_run(LARGE_BYTES, PATIENCE)).1 };
        assert!(tokio::spawn(scope(both)).await.unwrap());
    }

    #[tokio::test]
    async fn large_work_is_done_in_place_where_there_is_no_other_thread() {
        assert!(!scope(lets_others_run(LARGE_BYTES, Duration::ZERO)).await);
    }
}
