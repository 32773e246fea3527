//! Tells which words of a query are values that the vault holds.

use super::Runs;
use crate::domain::projection::query::Query;
use crate::domain::value::error::Result;
use crate::domain::value::ids::Tenant;

impl Runs {
    /// Gives each part the hashes of the masked values that it spells. Without the installation's keys, none is found.
    pub async fn with_masked_values(&self, mut query: Query, tenants: &[Tenant]) -> Result<Query> {
        let Some(keys) = self.keys.get() else { return Ok(query) };
        let mut possible =
            Vec::from_iter(query.possible_values().into_iter().map(|(parts, it)| (parts, keys.search_hash(&it))));
        possible.retain(|(_, hash)| !hash.is_empty());
        let hashes = Vec::from_iter(possible.iter().map(|(_, hash)| hash.clone()));
        let known = self.store.known_search_hashes(&hashes, tenants).await?;
        for (parts, hash) in possible.into_iter().filter(|(_, hash)| known.contains(hash)) {
            for part in &mut query.0[parts] {
                part.masked.push(hash.clone());
            }
        }
        Ok(query)
    }
}
