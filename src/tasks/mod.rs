//! How async tasks are run: on which threads, and what becomes of one that panics.

pub mod offload;
mod panics;

use tokio::runtime::{Builder, Runtime};

/// A server's tasks are short, and waking a second thread for one costs about as much as running it. So they get half of
/// the cores. The others are for large work, which is offloaded, and for the threads that wait for the disk.
pub fn runtime_for_a_server() -> std::io::Result<Runtime> {
    let mut builder = Builder::new_multi_thread();
    if std::env::var_os("TOKIO_WORKER_THREADS").is_none() {
        builder.worker_threads(std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2)));
    }
    builder.enable_all().build()
}
