//! Makes an action's read and probe: against the real system, a sandbox, or recorded replies.

use futures_util::future::BoxFuture;

use super::Planning;
use crate::connector::Caller;
use crate::contract::{More, Probe, Read, Vars};
use crate::domain::call::wire::{Delivery, Exchange, Reply, Request};
use crate::domain::types::plan::Snapshot;
use crate::domain::value::json::Json;
use crate::domain::value::limits;

/// Where the answers to calls that only read come from.
pub trait Source: Sync {
    fn fetch<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Delivery>;
}

pub struct Live<'a> {
    pub planning: &'a Planning,
    pub caller: Caller<'a>,
    pub system: &'a str,
}

impl Source for Live<'_> {
    fn fetch<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Delivery> {
        Box::pin(self.planning.connector.fetch(self.caller, self.system, request))
    }
}

pub struct Reader<'a> {
    pub source: &'a dyn Source,
    pub exchanges: &'a mut Vec<Exchange>,
}

impl Reader<'_> {
    /// The target's state and the last reply's body. `None` if there is nothing to read.
    pub async fn read(&mut self, read: Option<&Read>, vars: &Vars) -> Result<Option<(Snapshot, Json)>, String> {
        let mut replies = Vec::new();
        for request in read.map(|read| read.requests(vars)).transpose()?.unwrap_or_default() {
            replies.push(self.fetch(request).await?);
        }
        let Some((read, last)) = read.zip(replies.last()) else { return Ok(None) };
        Ok(Some((read.snapshot(vars, &Vec::from_iter(&replies))?, last.json().unwrap_or_default())))
    }

    /// Our records from every page, and whether every page was seen.
    pub async fn list(&mut self, probe: &Probe, vars: &Vars) -> Result<(Vec<Json>, bool), String> {
        let mut records = Vec::new();
        let mut page = None;
        for number in 1..=limits::PROBE_PAGES {
            let reply = self.fetch(probe.request(vars, page.as_ref())?).await?;
            let (found, more) = probe.page(vars, &reply, number, page.as_ref())?;
            // A list that shifts while it is paged through can show one record twice.
            let new: Vec<Json> = found.into_iter().filter(|record| !records.contains(record)).collect();
            records.extend(new);
            match more {
                More::Nothing => return Ok((records, true)),
                More::At(next) if page.as_ref() != Some(&next) => page = Some(next),
                More::At(_) | More::Unreachable => break,
            }
        }
        Ok((records, false))
    }

    async fn fetch(&mut self, request: Request) -> Result<Reply, String> {
        let delivery = self.source.fetch(&request).await;
        let reply = delivery.reply().cloned();
        self.exchanges.push(Exchange { request, delivery });
        reply
    }
}
