//! A batch of 10,000 refunds in the workbench.

use crate::Times;
use crate::support::*;

pub async fn opening(rig: &Rig, store: &str) {
    rig.submit(rig.refunds((0..10_000).map(|n| 500 + n * 7 % 3_000))).await;
    let [mut open, mut order] = <[Times; 2]>::default();
    for _ in 0..11 {
        // A new workbench has read nothing of the batch yet.
        let mut bench = rig.bench().await;
        bench.sees("Batches 1").await;
        open.add(async {
            bench.press('4');
            bench.sees("Approve 10,000").await;
        })
        .await;
        order.add(async { assert_has(bench.press('o'), "by amount") }).await;
    }
    open.print(&format!("batch, {store}: from the key to the frame with 10,000 items"));
    order.print(&format!("batch, {store}: sorting them"));
}
