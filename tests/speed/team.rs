//! Many workbenches on one server.

use futures_util::future::join_all;
use indoubt::domain::types::claim::Handling;
use indoubt::domain::types::principal::Role;
use indoubt::operator::remote::Patience;

use crate::Times;
use crate::support::*;

const WORKBENCHES: usize = 20;

/// All of them show one case, on which a colleague makes notes.
pub async fn workbenches(rig: &Rig, store: &str) {
    let server = rig.serve().await;
    let case = rig.case(rig.propose(refund(1_250)).await.unwrap().run.id).await.id;
    let mut benches = Vec::new();
    for n in 0..WORKBENCHES {
        let name = format!("person{n}");
        rig.add_operator(&name, Role::Approver, &["acme"]).await;
        let session = session_over_http(&rig.app, &server.url, &name, Patience::Workbench).await;
        let mut bench = Bench::start(rig, vec![session], |options| options).await;
        bench.sees("Remedies").await;
        bench.resize(120, 80);
        benches.push(bench);
    }
    let (noor, mut times) =
        (session_over_http(&rig.app, &server.url, "noor", Patience::Command).await, Times::default());
    for n in 0..21 {
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        let note = format!("Note {n}.");
        times
            .add(async {
                noor.handle(case, Handling::Note(note.clone())).await.unwrap();
                join_all(benches.iter_mut().map(|bench| bench.sees(&note))).await;
            })
            .await;
    }
    times.print(&format!("team, {store}: from a note to the last of {WORKBENCHES} screens"));
}
