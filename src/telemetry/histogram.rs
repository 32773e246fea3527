//! The latencies of this process, since it started.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

/// The upper bounds, in seconds.
pub const BUCKETS: [f64; 15] =
    [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, f64::INFINITY];

pub static INTAKES: Histogram = Histogram::new();
pub static COMMITS: Histogram = Histogram::new();
pub static SENDS: Histogram = Histogram::new();

pub struct Histogram {
    counts: [AtomicU64; BUCKETS.len()],
    micros: AtomicU64,
}

impl Histogram {
    const fn new() -> Histogram {
        Histogram { counts: [const { AtomicU64::new(0) }; BUCKETS.len()], micros: AtomicU64::new(0) }
    }

    pub fn observe(&self, took: Duration) {
        self.counts[BUCKETS.partition_point(|bound| *bound < took.as_secs_f64())].fetch_add(1, Ordering::Relaxed);
        self.micros.fetch_add(took.as_micros() as u64, Ordering::Relaxed);
    }

    /// For each of [`BUCKETS`], how many took no longer.
    pub fn counts(&self) -> [u64; BUCKETS.len()] {
        let mut total = 0;
        self.counts.each_ref().map(|count| {
            total += count.load(Ordering::Relaxed);
            total
        })
    }

    pub fn sum(&self) -> Duration {
        Duration::from_micros(self.micros.load(Ordering::Relaxed))
    }
}
