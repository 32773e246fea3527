//! Puts an alert into the outbox of each sink that takes it.

use super::Health;
use crate::domain::projection::alert::Alert;
use crate::domain::value::error::Result;

impl Health {
    pub async fn raise(&self, alert: &Alert) -> Result<()> {
        for (name, _) in self.registry.last_sound_contract().await?.alerts.iter().filter(|(_, sink)| sink.takes(alert))
        {
            self.store.raise(name, alert, self.clock.now()).await?;
        }
        Ok(())
    }
}
