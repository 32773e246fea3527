//! For whom a system is called.

use crate::contract::Contract;
use crate::domain::log::event::Proposal;
use crate::domain::types::call_session::CallSession;
use crate::domain::value::digest::Digest;
use crate::domain::value::ids::Name;
use crate::domain::value::ids::Tenant;
use crate::domain::value::json::Json;

/// For whom a system is called, and under which contract.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub contract: &'a Contract,
    pub tenant: &'a Tenant,
    /// The run's agent, whose processes answer the probes of its functions.
    pub agent: Option<&'a Name>,
    pub launch: Option<Digest>,
    pub session: Option<&'a CallSession>,
    /// Whether a write hangs on its reads, so that their failures count towards an outage.
    pub is_sending: bool,
    /// Whether nobody waits for its reads, so that they can wait for a system that asks for that.
    pub is_patient: bool,
    /// The parameters of the step that it reads for. Their values are on record, and so are not cut from a reply.
    pub params: Option<&'a Json>,
}

impl<'a> Caller<'a> {
    pub fn new(contract: &'a Contract, tenant: &'a Tenant) -> Caller<'a> {
        Caller {
            contract,
            tenant,
            agent: None,
            launch: None,
            session: None,
            is_sending: false,
            is_patient: false,
            params: None,
        }
    }

    pub fn of(run: &'a Proposal, contract: &'a Contract) -> Caller<'a> {
        Caller {
            agent: Some(&run.agent),
            launch: run.launch,
            session: run.session.as_deref(),
            ..Caller::new(contract, &run.tenant)
        }
    }
}
