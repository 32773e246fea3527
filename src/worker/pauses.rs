//! Orders to pause and resume a system, an action or an agent. Each reaches only its operator's tenants.

use wildmatch::WildMatch;

use super::Worker;
use crate::domain::log::event::EventKind;
use crate::domain::state::directory::Directory;
use crate::domain::types::breaker::{Pause, Scope};
use crate::domain::types::command::{Command, carried_out_before};
use crate::domain::types::decision::Signed;
use crate::domain::types::principal::Operator;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::limits;
use crate::domain::value::text::{clip, suggest};

type Given<'a> = (&'a Command, &'a Signed);

fn operator<'r>(order: &Command, directory: &'r Directory) -> Result<&'r Operator> {
    let operator = directory.operator(&order.operator)?;
    order.command.permit(operator, None)?;
    match directory.orders.contains(&order.id) {
        true => Err(carried_out_before()),
        false => Ok(operator),
    }
}

impl Worker {
    pub(super) async fn pause(
        &self,
        given: Given<'_>,
        scope: Scope,
        name: &str,
        reason: &str,
        directory: &Directory,
    ) -> Result<EventKind> {
        let (order, signed) = given;
        let contract = self.registry.contract(directory.contract_version()).await?;
        let operator = operator(order, directory)?;
        let known: Vec<&str> = match scope {
            Scope::System => contract.systems.keys().map(String::as_str).collect(),
            Scope::Action => contract.actions.keys().map(String::as_str).collect(),
            Scope::Agent => {
                directory.agents.values().filter(|it| operator.sees(&it.tenant)).map(|it| it.name.as_str()).collect()
            }
        };
        if !known.iter().any(|it| *it == name || (scope == Scope::Action && WildMatch::new(name).matches(it))) {
            return Err(Kind::NotFound
                .because(format!("there is no {scope} `{}`", clip(name, 80)))
                .hint(suggest(name, known)));
        }
        if reason.chars().count().max(name.chars().count()) > limits::LABEL_CHARS {
            return Err(Kind::Invalid.because(format!("a reason may have {} characters", limits::LABEL_CHARS)));
        }
        let tenants = operator.tenants.clone();
        let operator = operator.name.clone();
        let since = self.clock.now();
        let pause = Pause { id: order.id, scope, name: name.into(), tenants, operator, reason: reason.into(), since };
        Ok(EventKind::Paused { pause, signed: signed.clone() })
    }
}

pub fn resume((order, signed): Given, scope: Scope, name: &str, directory: &Directory) -> Result<EventKind> {
    let operator = operator(order, directory)?;
    let named =
        || directory.pauses_seen_by(operator).filter(|pause| (pause.scope, pause.name.as_str()) == (scope, name));
    let reaches = |pause: &&Pause| {
        operator.tenants.is_empty() || (!pause.tenants.is_empty() && pause.tenants.iter().all(|it| operator.sees(it)))
    };
    match (Vec::from_iter(named().filter(reaches).map(|pause| pause.id)), named().next()) {
        (pauses, _) if !pauses.is_empty() => Ok(EventKind::Resumed { id: order.id, pauses, signed: signed.clone() }),
        (_, Some(wider)) => {
            Err(Kind::Forbidden.because(format!("{} has paused it for other tenants too", wider.operator)))
        }
        (_, None) => Err(Kind::NotFound
            .because(format!("the {scope} `{}` is not paused", clip(name, 80)))
            .hint("`indoubt pause` lists what is.")),
    }
}
