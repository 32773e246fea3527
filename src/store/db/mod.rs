//! The two databases: connections, statements, migrations and copies. Nothing here knows what a run is.

pub mod backup;
pub mod connect;
pub mod copy;
pub mod durability;
pub mod grants;
pub mod hints;
pub mod migrate;
pub mod notify;
pub mod old_copies;
pub mod pool;
pub mod postgres;
pub mod postgres_pool;
pub mod postgres_url;
pub mod sql;
pub mod sqlite;
