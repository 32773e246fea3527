//! Checks a signature against the directory, which knows each operator's key and standing.

use super::directory::Directory;
use crate::domain::log::chain::Purpose;
use crate::domain::types::command::{Command, SignedCommand};
use crate::domain::types::decision::{Decision, Signed, Statement};
use crate::domain::types::principal::SignIn;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::Name;
use crate::domain::value::time::Time;

/// So many of a person's last keys are tried, only to say that their sign-in has ended.
const ENDED_KEYS_TRIED: usize = 10;

impl Directory {
    pub fn sign_ins_of(&self, name: &Name) -> &[SignIn] {
        self.sign_ins.get(name).map_or(&[], |sign_ins| sign_ins)
    }

    pub fn is_signed_in(&self, name: &Name, now: Time) -> bool {
        self.sign_ins_of(name).iter().any(|sign_in| now < sign_in.until)
    }
}

impl Signed {
    /// Fails unless `name` is in good standing, and signed it with a key that works `now`.
    pub fn require_by(&self, purpose: Purpose, name: &Name, directory: &Directory, now: Time) -> Result<()> {
        let operator = directory.operator(name)?;
        let newest_first = || directory.sign_ins_of(name).iter().rev();
        let has_signed = |sign_in: &SignIn| self.is_by(purpose, &sign_in.public_key);
        match operator.account {
            None if self.is_by(purpose, &operator.public_key) => Ok(()),
            Some(_) if newest_first().filter(|sign_in| now < sign_in.until).any(has_signed) => Ok(()),
            Some(_) if newest_first().take(ENDED_KEYS_TRIED).any(has_signed) => Err(Kind::Unauthenticated
                .because(format!("the sign-in of {name} has ended"))
                .hint("Run `indoubt login`.")),
            _ => Err(Kind::Forbidden.because(format!("the signature is not {name}'s"))),
        }
    }

    /// Whether `name` signed it with any key that was ever theirs. Those from before `recorded_at` are tried first.
    pub fn was_by(&self, purpose: Purpose, name: &Name, directory: &Directory, recorded_at: Time) -> bool {
        let sign_ins = directory.sign_ins_of(name);
        let (earlier, later) = sign_ins.split_at(sign_ins.partition_point(|sign_in| sign_in.at <= recorded_at));
        let keys = earlier.iter().rev().chain(later).map(|sign_in| &sign_in.public_key);
        keys.chain(directory.operators.get(name).map(|operator| &operator.public_key))
            .any(|key| self.is_by(purpose, key))
    }
}

impl Decision {
    /// The statement, if an operator in good standing signed it and these very payloads.
    pub fn verify(&self, directory: &Directory, now: Time) -> Result<Statement> {
        let statement = self.statement()?;
        self.signed.require_by(Purpose::Decision, &statement.operator, directory, now)?;
        if (statement.values, statement.shown) != (self.values.commitment(), self.shown.commitment()) {
            return Err(Kind::Forbidden.because("the decision's values or page are not those that were signed"));
        }
        Ok(statement)
    }
}

impl SignedCommand {
    /// The order and its signature, if an operator in good standing signed it.
    pub fn verify(&self, directory: &Directory, now: Time) -> Result<(Command, Signed)> {
        let order = self.order()?;
        self.signed.require_by(Purpose::Order, &order.operator, directory, now)?;
        Ok((order, Signed { withheld: Vec::new(), ..self.signed.clone() }))
    }
}
