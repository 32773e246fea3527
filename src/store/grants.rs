//! The least that indoubt needs of a PostgreSQL role.

use super::sql::sql;
use super::{Location, Store};
use crate::domain::error::{Kind, Result};

const GRANTS: &str = include_str!("../../fixtures/postgres-grants.sql");

impl Store {
    /// The statements for the schema's owner to run.
    pub async fn grants_for(&self, role: &str) -> Result<String> {
        if let Location::Sqlite(_) = self.location {
            return Err(Kind::Invalid.because("grants are for a PostgreSQL store").hint("Pass --store postgres://..."));
        }
        let names =
            sql("SELECT quote_ident(current_schema()) AS place, quote_ident(?) AS who", [super::sql::text(role)]);
        let names = names.first(&self.readers, |row| Ok((row.text("place")?, row.text("who")?))).await?;
        let (schema, role) = names.unwrap_or_default();
        let filled = GRANTS.split(":\"schema\"").map(|part| part.replace(":\"role\"", &role));
        Ok(filled.collect::<Vec<_>>().join(&schema))
    }
}
