//! Several processes that each run the real serving loop. The simulation lets them work until all is quiet.

use std::sync::atomic::Ordering::SeqCst;

use indoubt::domain::value::ids::WorkerId;
use indoubt::store::SILENT_AFTER;
use indoubt::worker::JOBS_AT_ONCE;

use super::Simulation;
use super::process::Process;
use crate::support::*;

pub(super) const WORKERS: usize = 3;

impl Simulation<'_> {
    pub(super) async fn add_server(&mut self) {
        let process = Process::start(self.rig, &self.wire, &self.fuse, JOBS_AT_ONCE).await;
        self.servers.push(process.worker.clone().start().await);
        self.processes.push(process);
    }

    /// Starts a new process for each that has died, and for each that is paused in a send. That one is told to stop.
    pub(super) async fn replace_lost_servers(&mut self) {
        for at in (0..WORKERS).rev() {
            let life = self.processes[at].life.clone();
            let is_paused = life.writes_out.load(SeqCst) > 0 && !self.wire.weather().paused.is_empty();
            if !life.is_over() && !is_paused {
                continue;
            }
            let (process, server) = (self.processes.remove(at), self.servers.remove(at));
            let end = tokio::spawn(async move {
                server.stop().await;
                process.app.store.close().await;
                Ok(())
            });
            if life.is_over() {
                self.deaths += 1;
                // Its leases last until it counts as gone.
                self.rig.clock.advance(SILENT_AFTER);
            } else {
                self.sleepers.push(end);
            }
            self.add_server().await;
        }
    }

    pub(super) async fn until_quiet(&mut self) {
        let app = self.rig.app.clone();
        until("the workers have nothing to do", async || {
            self.replace_lost_servers().await;
            let stamp = app.store.stamp().await.unwrap();
            if self.has_work().await {
                self.tell_of_the_time().await;
                return false;
            }
            let is_idle = |process: &Process| process.worker.is_idle() && !process.life.is_over();
            self.processes.iter().all(is_idle) && app.store.stamp().await.unwrap() == stamp
        })
        .await;
    }

    async fn has_work(&self) -> bool {
        let app = &self.rig.app;
        !(app.store.waiting_decisions(None).await.unwrap().is_empty()
            && app.store.waiting_questions().await.unwrap().is_empty()
            && self.next_due().await.is_none())
    }

    /// The clock jumps, so the workers' own timers and heartbeats are of no use.
    async fn tell_of_the_time(&mut self) {
        let app = &self.rig.app;
        if std::mem::replace(&mut self.told_time, app.now()) == app.now() {
            return;
        }
        for Process { worker, .. } in self.processes.clone() {
            let _ = tokio::spawn(async move { worker.announce().await }).await;
        }
        // Any worker's end makes the others look for work.
        app.store.retire(WorkerId::new(app.now(), Default::default()), app.now()).await.unwrap();
    }

    pub async fn stop(mut self) {
        self.die_after(i64::MAX);
        for (server, process) in self.servers.drain(..).zip(&self.processes) {
            server.stop().await;
            process.app.store.close().await;
        }
    }
}
