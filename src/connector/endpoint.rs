//! Finds the address and the credential for a call, and makes those that only read.

use super::Connector;
use super::breaker::Breaker;
use super::caller::Caller;
use crate::contract::Access;
use crate::domain::call::endpoint::{Address, Endpoint, WantedSession};
use crate::domain::call::wire::{Delivery, Request};
use crate::domain::types::breaker::sign_of_outage;
use crate::domain::value::json::Json;

impl Connector {
    /// It has no OAuth token yet.
    pub fn endpoint(&self, caller: Caller, name: &str, access: Access) -> Result<Endpoint, String> {
        let system = caller.contract.systems.get(name).ok_or("its system is not in the contract")?;
        let endpoint = match caller.launch.and_then(|launch| self.launched(launch, name)) {
            Some(endpoint) => Endpoint { timeout: system.timeout, ..endpoint },
            None => {
                let endpoint = system.endpoint(Some(caller.tenant), access, &self.env)?;
                self.in_home(caller.contract.with_inherited_secrets(endpoint))
            }
        };
        let session = caller.session.filter(|session| session.system == name).map(|session| WantedSession {
            id: Some(session.id),
            may_be_new: true,
            client: session.client,
            roots: session.roots.clone(),
        });
        Ok(Endpoint { session, ..endpoint })
    }

    /// `endpoint` with its paths taken from the home.
    pub fn in_home(&self, mut endpoint: Endpoint) -> Endpoint {
        let folder =
            if let Address::Program(program) = &mut endpoint.address { Some(&mut program.folder) } else { None };
        for path in endpoint.ca_file.iter_mut().chain(folder) {
            *path = self.home.path().join(&path).to_string_lossy().into_owned();
        }
        endpoint
    }

    /// Makes a call with the read credential. Only the worker's send uses the other.
    pub async fn fetch(&self, caller: Caller<'_>, system: &str, request: &Request) -> Delivery {
        if let (Request::Function(probe), Some(agent)) = (request, caller.agent) {
            return self.ask_caller(caller, agent, system, probe).await;
        }
        let fetched = async {
            let mut endpoint = self.endpoint(caller, system, Access::Read)?;
            endpoint.step_params = caller.params.map(Json::to_string).unwrap_or_default();
            let breaker = Breaker::to(self, caller, system).ok_or("its system is not in the contract")?;
            let mut more_tries = if caller.is_patient { 2 } else { 0 };
            let delivery = loop {
                breaker.admit_read(caller.is_patient).await?;
                let delivery = self.ask(&endpoint, request).await;
                if !breaker.read_ended(&delivery).await || more_tries == 0 {
                    break delivery;
                }
                more_tries -= 1;
            };
            if let Some(why) = sign_of_outage(&delivery).filter(|_| caller.is_sending) {
                breaker.call_failed(request, &delivery, &why, false).await.map_err(|error| error.cause)?;
            }
            if let Some(reply) = delivery.http_reply().filter(|reply| reply.status == 429 && caller.is_sending) {
                breaker.throttled(reply.retry_after(self.clock.now())).await.map_err(|error| error.cause)?;
            }
            Ok(delivery)
        };
        fetched.await.unwrap_or_else(|why| Delivery::NotSent { why })
    }

    /// What the audit log says of a credential: the start of a keyed hash, which changes when that does.
    pub fn credential_version(&self, endpoint: &Endpoint) -> Option<String> {
        let proofs = Some(Vec::from_iter(endpoint.proofs())).filter(|proofs| !proofs.is_empty())?;
        Some(self.keys.require().ok()?.keyed("credential", &proofs).to_string()[..8].into())
    }
}
