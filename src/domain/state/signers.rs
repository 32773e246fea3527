//! Checks a signature against the directory, which knows each operator's key and standing.

use super::directory::Directory;
use crate::domain::log::chain::Purpose;
use crate::domain::types::command::{Command, SignedCommand};
use crate::domain::types::decision::{Decision, Signed, Statement};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::Name;

impl Signed {
    /// Fails unless `operator` is in good standing, and signed it.
    pub fn require_by(&self, purpose: Purpose, operator: &Name, directory: &Directory) -> Result<()> {
        match self.is_by(purpose, &directory.operator(operator)?.public_key) {
            true => Ok(()),
            false => Err(Kind::Forbidden.because(format!("the signature is not {operator}'s"))),
        }
    }
}

impl Decision {
    /// The statement, if an operator in good standing signed it and these very payloads.
    pub fn verify(&self, directory: &Directory) -> Result<Statement> {
        let statement = self.statement()?;
        self.signed.require_by(Purpose::Decision, &statement.operator, directory)?;
        if (statement.values, statement.shown) != (self.values.commitment(), self.shown.commitment()) {
            return Err(Kind::Forbidden.because("the decision's values or page are not those that were signed"));
        }
        Ok(statement)
    }
}

impl SignedCommand {
    /// The order and its signature, if an operator in good standing signed it.
    pub fn verify(&self, directory: &Directory) -> Result<(Command, Signed)> {
        let order = self.order()?;
        self.signed.require_by(Purpose::Order, &order.operator, directory)?;
        Ok((order, Signed { withheld: Vec::new(), ..self.signed.clone() }))
    }
}
