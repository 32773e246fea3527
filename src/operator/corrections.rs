//! The ways in which a write can be corrected, each as a form that is filled in from that write.

use serde::{Deserialize, Serialize};

use super::local::LocalService;
use super::view::field::Field;
use crate::contract::Vars;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::StepId;
use crate::domain::value::json::Json;
use crate::domain::value::payload::Payloads;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CorrectionForm {
    /// An action, or an intent in the write's `compensations`.
    pub action: String,
    /// A few words on what it is.
    pub about: String,
    /// None for an intent, since the contract chooses its values.
    pub fields: Vec<Field>,
}

impl LocalService {
    /// The write's own compensations first, then the actions that have the most in common with it.
    pub(super) async fn correction_forms(&self, id: StepId) -> Result<Vec<CorrectionForm>> {
        let write = self.write(id).await?;
        self.operator().await?.may_repair(&write.tenant)?;
        if !write.kept {
            return Err(Kind::Conflict.because("retention has removed the values of this write"));
        }
        let run = self.run(write.run).await?;
        let step = run.find_step(id).ok_or_else(|| Kind::Damaged.because("a write's row names another run"))?;
        let mut payloads = Payloads::default();
        self.store.load(run.id, vec![step.plan.params], &mut payloads).await?;
        let params: Json = payloads.require(step.plan.params)?;
        let then = self.registry.contract(run.proposal.contract_version).await?;
        let contract = self.registry.newest_contract().await?;

        let mut forms = Vec::new();
        for action in contract.actions.values().filter(|action| !action.drafted && !action.is_run_by_caller()) {
            if contract.system_of(action).require_tenant(&action.system, &write.tenant).is_err() {
                continue;
            }
            let shared = action.params_shared_with(then.action(&write.action)?, &params);
            let money = action.money(&Vars::new(&run.origin(), id, &shared));
            let field = |(name, param): (&String, _)| {
                let value = shared.get(name).map(|value| action.params.typed(name, value)).unwrap_or_default();
                Field::of_param(name.clone(), param, value, money.get(name))
            };
            let fields = action.params.iter().map(field).collect();
            let about = action.description.clone().unwrap_or_else(|| action.tier.to_string());
            forms.push((
                (shared.fields().count(), action.name == write.action),
                CorrectionForm { action: action.name.clone(), about, fields },
            ));
        }
        forms.sort_by_key(|(shared, _)| std::cmp::Reverse(*shared));
        let intents = contract.actions.get(&write.action).map(|action| action.intents()).unwrap_or_default();
        let of_intent = |intent: &str| CorrectionForm {
            action: intent.into(),
            about: "the contract chooses the steps".into(),
            fields: Vec::new(),
        };
        Ok(intents.into_iter().map(of_intent).chain(forms.into_iter().map(|(_, form)| form)).collect())
    }
}
