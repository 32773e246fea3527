//! Guarded reads: within a grant and its caps, masked, and on record.

use serde::Serialize;

use super::AgentSession;
use super::bodies::ReadBody;
use crate::connector::Caller;
use crate::contract::{Access, Contract, GuardedRead, Vars};
use crate::domain::call::mask::{Maskable, Masker};
use crate::domain::call::params;
use crate::domain::call::wire::Delivery;
use crate::domain::log::event::{Entry, EventKind, Reading};
use crate::domain::types::plan::Snapshot;
use crate::domain::types::step::Tier;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::json::Json;
use crate::domain::value::limits;
use crate::domain::value::text::{clip, count};
use crate::store::{Guard, MOST_CONFLICTS, Tally};

#[derive(Serialize, schemars::JsonSchema)]
#[schemars(rename = "Reading")]
pub struct Found {
    /// Null if there is no such thing, or it is another tenant's.
    pub data: Json,
    pub rows: usize,
    /// Whether rows were left out, to keep to a cap.
    pub truncated: bool,
    /// For a step's `if_version`.
    pub version: String,
    pub reads_left: usize,
    pub rows_left: usize,
    /// The values in it that are not as the contract expects. Do not act on them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub flaws: Vec<String>,
}

impl AgentSession {
    /// Nothing is handed out unless the read is on record.
    pub async fn read(&self, name: &str, asked: &Json) -> Result<Found> {
        self.noting_refusal(self.try_to_read(name, asked).await).await
    }

    async fn try_to_read(&self, name: &str, asked: &Json) -> Result<Found> {
        let contract = self.contract().await?;
        let ReadBody { params, reason, on_behalf_of: whose } = ReadBody::read(asked)?;
        let read = contract.read(name)?;
        let params = read.params.check(&params)?;
        let vars = Vars::of_read(&self.agent, whose.as_deref(), &params).at(self.clock.now());
        let mut masker = self.masker()?;
        masker.learn_params(&params, &read.sensitive);
        let permitted = self.permit_read(&contract, read, &vars, &params);
        permitted.map_err(|error| Error { cause: masker.words(&error.cause), ..error })?;
        let mut tally = self.room_for(read, reason.is_some()).await?;
        let snapshot = self.look_up(&contract, read, &vars, &mut masker).await?;
        let version = self.version_of(read, &params, &snapshot)?;
        let endpoint = self.connector.endpoint(self.caller_in(&contract), &read.system, Access::Read);
        let credential =
            async { self.connector.credential_version(&self.connector.authorize(endpoint.ok()?).await.ok()?) }.await;
        for _ in 0..MOST_CONFLICTS {
            let (data, rows, truncated) = cut(&snapshot.state, read.max_rows.min(read.rows_per_run - tally.rows));
            let reading = Reading {
                read: read.name.clone(),
                agent: self.agent.name.clone(),
                params: clip(&masker.json(&params).to_string(), limits::LABEL_CHARS),
                rows,
                reason: reason.as_ref().map(|reason| masker.words(reason)),
                ticket: self.ticket_id(),
                rules_version: self.directory.contract_version(),
                credential: credential.clone(),
            };
            let now = self.clock.now();
            let agent = self.agent.name.clone();
            let entry = Entry {
                on_behalf_of: whose.as_ref().map(|whose| masker.words(whose)),
                target: read.target(&vars).map(|target| clip(&masker.words(&target), limits::TITLE_CHARS)),
                ..Entry::outside_run(now, self.actor(), EventKind::ReadMade { reading: reading.into() })
            };
            let allowed = if reason.is_some() { read.reads_per_run } else { read.reads_per_run.min(read.reason_after) };
            let most = Tally { reads: allowed - 1, rows: read.rows_per_run - rows, ..tally };
            if self.record_if(entry, vec![Guard::Reads { agent, read: read.name.clone(), now, most }]).await? {
                let reads_left = read.reads_per_run - tally.reads - 1;
                let rows_left = most.rows - tally.rows;
                let flaws = read.read.flaws(&data, &vars).iter().map(|flaw| masker.words(&flaw.in_words())).collect();
                let data = masker.json(&data);
                return Ok(Found { data, rows, truncated, version, reads_left, rows_left, flaws });
            }
            self.require_calls(1).await?;
            tally = self.room_for(read, reason.is_some()).await?;
        }
        Err(Kind::Unavailable.because("too many reads are arriving at once").hint("Try again."))
    }

    fn permit_read(&self, contract: &Contract, read: &GuardedRead, vars: &Vars, params: &Json) -> Result<()> {
        self.require_grant(&read.name, Tier::Rewritable)?;
        contract.systems[&read.system].require_tenant(&read.system, &self.agent.tenant)?;
        if !params::is_plain(params) {
            return Err(Kind::Invalid.because("a read's parameters cannot hold `$from` or `$concat`"));
        }
        let Some(ticket) = &self.ticket else { return Ok(()) };
        ticket.permit(&read.name, read.target(vars).as_deref(), params).and_then(|()| ticket.require_calls(1))
    }

    async fn room_for(&self, read: &GuardedRead, has_reason: bool) -> Result<Tally> {
        let now = self.clock.now();
        let tally = self.store.tally(&self.agent.tenant, &self.agent.name, &read.name, now).await?;
        let reached = [(tally.reads, read.reads_per_run, "read"), (tally.rows, read.rows_per_run, "row")];
        if let Some((_, most, noun)) = reached.into_iter().find(|(used, most, _)| used >= most) {
            let wait = tally.first_at + limits::READS_COUNT_FOR - now;
            let error = Kind::RateLimited.because(format!("`{}` gives {} for one run", read.name, count(most, noun)));
            let hint = format!("Work with what you have, or read again in {} s.", wait.whole_seconds());
            return Err(Error { retry_after: Some(wait), ..error.hint(hint) });
        }
        match tally.reads < read.reason_after || has_reason {
            true => Ok(tally),
            false => Err(Kind::Invalid
                .because(format!("after {} in a row, `{}` needs a reason", count(read.reason_after, "read"), read.name))
                .hint(r#"Say what it is for, as "reason": "..."."#)),
        }
    }

    pub(super) async fn look_up(
        &self,
        contract: &Contract,
        read: &GuardedRead,
        vars: &Vars,
        masker: &mut Masker<'_>,
    ) -> Result<Snapshot> {
        let unfit = |why: String| Kind::Invalid.because(format!("the request cannot be built: {why}"));
        let request =
            read.read.requests(vars).map_err(unfit)?.pop().ok_or_else(|| unfit("it needs a result".into()))?;
        let delivery: Delivery = self.connector.fetch(self.caller_in(contract), &read.system, &request).await;
        delivery.teach(masker, &read.sensitive);
        let snapshot = delivery.reply().and_then(|reply| match read.read.snapshot(vars, &[reply])? {
            snapshot if read.belongs(vars, reply) => Ok(snapshot),
            _ => Ok(Snapshot { state: Json::Null, version: None }),
        });
        let failed = |why: String| {
            Kind::Unavailable.because(format!("{} could not be read: {}", read.system, masker.words(&why)))
        };
        snapshot.map_err(failed).inspect(|snapshot| snapshot.teach(masker, &read.sensitive))
    }

    fn caller_in<'a>(&'a self, contract: &'a Contract) -> Caller<'a> {
        Caller::new(contract, &self.agent.tenant)
    }
}

/// `state` with at most `most` rows, how many it has, and whether any were cut. The items of its outermost lists are
/// its rows, and anything else that exists is one.
pub(super) fn cut(state: &Json, most: usize) -> (Json, usize, bool) {
    fn walk(json: &Json, left: &mut usize, truncated: &mut bool) -> Json {
        match json {
            Json::Array(items) => {
                let kept = items.len().min(*left);
                *left -= kept;
                *truncated = *truncated || kept < items.len();
                Json::Array(items[..kept].to_vec())
            }
            Json::Object(_) => Json::object(json.fields().map(|(key, inner)| (key, walk(inner, left, truncated)))),
            other => other.clone(),
        }
    }
    let mut left = most;
    let mut truncated = false;
    let data = walk(state, &mut left, &mut truncated);
    (data, (most - left).max((!matches!(state, Json::Null | Json::Array(_))).into()), truncated)
}
