//! A store of its own for each test, and SQL run behind the product's back.

use std::path::Path;

use indoubt::domain::world::World;
use indoubt::keys::RealWorld;
use sqlx::{AnyConnection, AssertSqlSafe, Connection};

pub enum Db {
    Sqlite,
    Postgres { url: String, schema: String },
}

impl Db {
    pub async fn postgres() -> Option<Db> {
        let server = super::outside("INDOUBT_TEST_POSTGRES", "every test named `postgres` passes without running")?;
        let schema = format!("test_{}", &RealWorld.random().to_string()[..16]);
        execute(&server, &format!("CREATE SCHEMA {schema}")).await.unwrap();
        let joint = if server.contains('?') { '&' } else { '?' };
        Some(Db::Postgres { url: format!("{server}{joint}options=-c%20search_path%3D{schema}"), schema })
    }

    pub fn url(&self, home: &Path) -> String {
        match self {
            Db::Sqlite => format!("sqlite:{}", home.join("store.db").display()),
            Db::Postgres { url, .. } => url.clone(),
        }
    }

    pub async fn remove(&self) {
        if let Db::Postgres { url, schema } = self {
            execute(url, &format!("DROP SCHEMA {schema} CASCADE")).await.unwrap();
        }
    }

    /// What an administrator would run to be able to change events.
    pub fn drop_triggers(&self) -> &'static str {
        match self {
            Db::Sqlite => "DROP TRIGGER IF EXISTS events_no_update; DROP TRIGGER IF EXISTS events_no_delete",
            Db::Postgres { .. } => "DROP TRIGGER IF EXISTS events_no_change ON events",
        }
    }
}

pub async fn execute(url: &str, statements: &str) -> sqlx::Result<()> {
    sqlx::any::install_default_drivers();
    let mut connection = AnyConnection::connect(url).await?;
    sqlx::raw_sql(AssertSqlSafe(statements.to_owned())).execute(&mut connection).await?;
    connection.close().await
}
